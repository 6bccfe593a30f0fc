package remotes

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/svcbridge/svcbridge/kube"
)

// fileCache keeps what was made of each file until its content changes, since parsing a
// kubeconfig and its certificates costs a hundred times what reading them does. Contents are
// compared because a modification time can stay the same.
type fileCache struct {
	// previous has the entries of the last round, and current those that this round has checked.
	previous, current map[fileKey]*cachedFile
}

type fileKey struct{ path, context string }

type cachedFile struct {
	// inputs are the file itself and the certificates and tokens that it names.
	inputs []string
	// sum is the hash of the inputs from before they were parsed.
	sum   uint64
	isPEM bool
	// references also has the credential plugins.
	references []string
	load       func() (*Connection, error)
}

// beginRound has each file read once more, and forgets those that the last round didn't ask for.
func (c *fileCache) beginRound() { c.previous, c.current = c.current, map[fileKey]*cachedFile{} }

func (c *fileCache) get(path, context string) *cachedFile {
	key := fileKey{path, context}
	if file := c.current[key]; file != nil {
		return file
	}
	file := c.previous[key]
	if file == nil {
		file = &cachedFile{inputs: []string{path}}
	}
	if sum := hashFiles(file.inputs); file.load == nil || sum != file.sum {
		// If the inputs turn out to be others, the sum won't match in the next round.
		file = inspectFile(key)
		file.sum = sum
	}
	c.current[key] = file
	return file
}

func inspectFile(key fileKey) *cachedFile {
	data, _ := kube.ReadFile(key.path) // An unreadable file is reported when it is loaded.
	file := &cachedFile{
		inputs: []string{key.path},
		isPEM:  bytes.HasPrefix(data, []byte("-----BEGIN ")),
		load:   sync.OnceValues(func() (*Connection, error) { return loadKubeconfig(key.path, key.context) }),
	}
	raw, err := parseKubeconfig(key.path)
	if err != nil {
		return file
	}
	for _, ref := range clientcmd.GetConfigFileReferences(raw) {
		file.references = append(file.references, *ref)
	}
	for _, user := range raw.AuthInfos {
		user.Exec = nil
	}
	for _, ref := range clientcmd.GetConfigFileReferences(raw) {
		if *ref != "" {
			file.inputs = append(file.inputs, *ref)
		}
	}
	slices.Sort(file.inputs)
	return file
}

var hashSeed = maphash.MakeSeed()

func hashFiles(paths []string) uint64 {
	var hash maphash.Hash
	hash.SetSeed(hashSeed)
	for _, path := range paths {
		data, err := kube.ReadFile(path)
		if err != nil {
			data = []byte(err.Error())
		}
		maphash.WriteComparable(&hash, len(data))
		_, _ = hash.Write(data) // Hashing can't fail.
	}
	return hash.Sum64()
}
