package inspect

import (
	"cmp"
	"context"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

const (
	rangesKeptFor = 10 * time.Minute
	rangesRetry   = 30 * time.Second
	rangesTimeout = 10 * time.Second
)

// localRanges reads the local cluster's ranges when the status asks for them. Watching all
// Nodes would cost too much for a warning.
type localRanges struct {
	mu      sync.Mutex
	ranges  remotes.Ranges
	expires time.Time
}

func (l *localRanges) get(local *informers.Cluster) remotes.Ranges {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.expires) || !local.Health.State().Healthy {
		return l.ranges
	}
	ctx, cancel := context.WithTimeout(kube.AsBulk(context.Background()), rangesTimeout)
	defer cancel()
	ranges, err := remotes.ReadRanges(ctx, local.Client)
	if err != nil {
		klog.V(2).InfoS("Can't read the local address ranges", "reason", kube.Redact(err))
		l.expires = time.Now().Add(rangesRetry)
	} else {
		l.ranges, l.expires = ranges, time.Now().Add(rangesKeptFor)
	}
	return l.ranges
}

// warnOfOverlaps adds a warning to each source that has published addresses inside the
// local cluster's own pod or Service ranges.
func (i *Inspector) warnOfOverlaps(sources map[string]report.SourceStatus) {
	ranges := sync.OnceValue(func() remotes.Ranges { return i.ranges.get(i.manager.Local) })
	overlaps := map[string]remotes.Overlap{}
	for _, producer := range i.writer.Producers() {
		for key := range i.writer.Keys(producer) {
			for _, slice := range i.writer.Slices(meta.Origin{Producer: producer, Key: key}) {
				name := cmp.Or(slice.Labels[meta.LabelSourceCluster], producer.Source)
				if _, known := sources[name]; !known || name == kube.LocalName {
					continue
				}
				if _, begun := overlaps[name]; !begun {
					overlaps[name] = ranges().NewOverlap()
				}
				overlaps[name].Add(slice)
			}
		}
	}
	for name, overlap := range overlaps {
		if i.manager.IgnoresPodRanges() {
			overlap.IgnorePodRanges()
		}
		source := sources[name]
		source.Warnings = append(source.Warnings, overlap.Warnings()...)
		sources[name] = source
	}
}
