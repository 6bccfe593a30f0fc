package informers

import (
	"errors"
	"fmt"
	"time"

	"github.com/svcbridge/svcbridge/kube"
)

// tooLargeRetry is long because each attempt has the server send a cache's worth of endpoints.
const tooLargeRetry = 30 * time.Second

var errTooLarge = errors.New("export less, or raise --max-endpoints-per-source")

// checkEndpoints fails if a SliceCache may not hold that many.
func (c *Cluster) checkEndpoints(count int) error {
	if c.MaxEndpoints > 0 && count > c.MaxEndpoints {
		return fmt.Errorf("the exported Services have over %d endpoints, which is more than is kept in memory; %w",
			c.MaxEndpoints, errTooLarge)
	}
	return nil
}

// retryAfter returns the least time before a failed list is repeated.
func retryAfter(err error) time.Duration {
	if errors.Is(err, errTooLarge) {
		return tooLargeRetry
	}
	return kube.RetryAfter(err)
}
