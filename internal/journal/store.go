package journal

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
)

const (
	// Name is the name of the head ConfigMap, and the prefix of the names of the Secrets.
	Name = "poolform-journal"
	// Label is on the head and on the parts.
	Label = "poolform.io/journal"

	headKey     = "head.json"
	progressKey = "progress.json.gz"
	partKey     = "part"
	// partSize leaves room under a Secret's limit of 1 MiB.
	partSize = 768 << 10
	// largest bounds a journal once it is decompressed.
	largest = 1 << 30
)

// ErrChanged means that someone else saved the journal since it was read.
var ErrChanged = errors.New("another run has changed the journal")

type head struct {
	Version int      `json:"format_version"`
	Parts   []string `json:"parts"`
	SHA256  string   `json:"sha256"`
	Summary Summary  `json:"summary"`
}

// Store is the journal's place in one cluster. Only the lock's holder may change it.
type Store struct {
	client    *kubeclient.Client
	namespace string
	object    *corev1.ConfigMap // the head as last seen; nil if there is none
	doubtful  *corev1.ConfigMap // a head whose write failed, and may have taken effect
	head      head
	progress  Progress // as the head has it
	// contents is the digest of the Contents in the head's parts, once they have been loaded or saved.
	contents string
}

// Open reads the head.
func Open(ctx context.Context, c *kubeclient.Client, namespace string) (*Store, error) {
	s := &Store{client: c, namespace: namespace}
	o, err := c.Get(ctx, kube.ConfigMaps.Ref(namespace, Name))
	if apierrors.IsNotFound(err) {
		return s, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the journal: %w", err)
	}
	s.object = kube.ConfigMaps.Of(o)
	err = json.Unmarshal([]byte(s.object.Data[headKey]), &s.head)
	switch {
	case s.head.Version > Version:
		return nil, fmt.Errorf("the journal in this cluster has format %d, and this poolform reads up to %d: finish that work with the newer poolform that began it", s.head.Version, Version)
	case err != nil || s.head.Version < 1:
		return nil, s.damaged(errors.New("its head cannot be read"))
	case s.head.Version > 1 && unpack(s.object.BinaryData[progressKey], &s.progress) != nil:
		return nil, s.damaged(errors.New("its record of pools and nodes cannot be read"))
	}
	return s, nil
}

func (s *Store) damaged(cause error) error {
	return fmt.Errorf("the journal is damaged: %w. To go on without it, and without a way to roll back, run `oc -n %s delete configmap %s` and apply again",
		cause, s.namespace, Name)
}

// Summary returns nil if there is no journal.
func (s *Store) Summary() *Summary {
	if s.object == nil {
		return nil
	}
	return &s.head.Summary
}

// Progress returns the progress as it was when the store was opened. Reading it takes no right to Secrets.
// The head of format 1 has none, so there each pool of an unfinished run counts as rolling.
func (s *Store) Progress() Progress {
	if s.head.Version != 1 || !s.head.Summary.Unfinished {
		return s.progress
	}
	progress := Progress{Operation: s.head.Summary.Operation, Stage: StageRollOut, Pools: map[string]Pool{}}
	for _, apply := range s.head.Summary.Applies {
		for _, name := range apply.Pools {
			progress.Pools[name] = Pool{State: Rolling, Hold: progress.Operation == Releasing}
		}
	}
	return progress
}

// Load returns the journal, which is empty if there is none.
func (s *Store) Load(ctx context.Context) (*Journal, error) {
	j := New()
	if s.object == nil {
		return j, nil
	}
	var packed []byte
	for _, name := range s.head.Parts {
		o, err := s.client.Get(ctx, kube.Secrets.Ref(s.namespace, name))
		if apierrors.IsNotFound(err) {
			return nil, s.damaged(fmt.Errorf("its Secret %s is gone", name))
		}
		if err != nil {
			return nil, fmt.Errorf("reading the journal: %w", err)
		}
		packed = append(packed, kube.Secrets.Of(o).Data[partKey]...)
	}
	if digest(packed) != s.head.SHA256 {
		return nil, s.damaged(errors.New("its Secrets do not match their checksum"))
	}
	if s.head.Version == 1 {
		var old format1
		if err := unpack(packed, &old); err != nil {
			return nil, s.damaged(err)
		}
		return old.migrate(), nil
	}
	if err := errors.Join(unpack(packed, &j.Contents), unpack(s.object.BinaryData[progressKey], &j.Progress)); err != nil {
		return nil, s.damaged(err)
	}
	s.contents = digest(encode(j.Contents))
	return j, nil
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func encode[T Contents | Progress](value T) []byte {
	encoded, _ := json.Marshal(value) // it holds plain data, and JSON that has been decoded before
	return encoded
}

func pack(encoded []byte) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(encoded) // a bytes.Buffer cannot fail
	_ = packer.Close()
	return packed.Bytes()
}

func unpack[T Contents | Progress | format1](packed []byte, into *T) error {
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return json.NewDecoder(io.LimitReader(unpacked, largest)).Decode(into)
}

// Save replaces the journal, all at once, or drops it if it is empty. It is one write if only the progress has changed.
func (s *Store) Save(ctx context.Context, j *Journal) error {
	if j.Empty() {
		return s.drop(ctx)
	}
	next := head{Version: Version, Parts: s.head.Parts, SHA256: s.head.SHA256, Summary: j.summary()}
	contents := encode(j.Contents)
	newParts := digest(contents) != s.contents
	if newParts {
		packed, revision := pack(contents), strings.ToLower(rand.Text()[:8])
		next.Parts, next.SHA256 = nil, digest(packed)
		for part := range slices.Chunk(packed, partSize) {
			secret := kube.Secrets.New(&corev1.Secret{
				ObjectMeta: s.meta(fmt.Sprintf("%s-%s-%d", Name, revision, len(next.Parts))),
				Immutable:  new(true),
				Data:       map[string][]byte{partKey: part},
			})
			// The name is random, so one that exists is ours, from an attempt whose answer was lost.
			if _, err := s.client.Create(ctx, secret.Ref(), secret.JSON, kubeclient.WriteOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
				return fmt.Errorf("saving the journal: %w", err)
			}
			next.Parts = append(next.Parts, secret.Meta.GetName())
		}
	}
	if err := s.switchTo(ctx, next, pack(encode(j.Progress))); err != nil {
		return fmt.Errorf("saving the journal: %w", err)
	}
	if s.contents = digest(contents); newParts {
		return s.Sweep(ctx)
	}
	return nil
}

func (s *Store) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name, Labels: map[string]string{Label: "true"}}
}

func (s *Store) switchTo(ctx context.Context, next head, progress []byte) error {
	encoded, err := json.Marshal(next)
	if err != nil {
		return err
	}
	object := &corev1.ConfigMap{ObjectMeta: s.meta(Name), Data: map[string]string{headKey: string(encoded)}, BinaryData: map[string][]byte{progressKey: progress}}
	if err := s.resolveDoubt(ctx); err != nil {
		return err
	}
	write := s.client.Create
	if s.object != nil {
		if sameHead(s.object, object) {
			return nil
		}
		object.UID, object.ResourceVersion, write = s.object.UID, s.object.ResourceVersion, s.client.Update
	}
	o := kube.ConfigMaps.New(object)
	saved, err := write(ctx, o.Ref(), o.JSON, kubeclient.WriteOptions{})
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		if saved, err = s.client.Get(ctx, o.Ref()); err == nil && !sameHead(kube.ConfigMaps.Of(saved), object) {
			return ErrChanged
		}
	}
	if err != nil {
		s.doubtful = object
		return err
	}
	s.object, s.head = kube.ConfigMaps.Of(saved), next
	return nil
}

func sameHead(a, b *corev1.ConfigMap) bool {
	return a.Data[headKey] == b.Data[headKey] && bytes.Equal(a.BinaryData[progressKey], b.BinaryData[progressKey])
}

// resolveDoubt finds out whether an interrupted save took effect, so that the next save does not mistake it for
// another run's.
func (s *Store) resolveDoubt(ctx context.Context) error {
	if s.doubtful == nil {
		return nil
	}
	o, err := s.client.Get(ctx, kube.ConfigMaps.Ref(s.namespace, Name))
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if live := kube.ConfigMaps.Of(o); live != nil && sameHead(live, s.doubtful) {
		s.object = live
	}
	s.doubtful = nil
	return nil
}

func (s *Store) drop(ctx context.Context) error {
	if err := s.resolveDoubt(ctx); err != nil {
		return err
	}
	if s.object != nil {
		err := s.client.Delete(ctx, kube.ConfigMaps.Ref(s.namespace, Name), kubeclient.DeleteOptions{UID: s.object.UID, ResourceVersion: s.object.ResourceVersion})
		if apierrors.IsConflict(err) {
			err = ErrChanged
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("dropping the journal: %w", err)
		}
		s.object, s.head, s.contents = nil, head{}, ""
	}
	return s.Sweep(ctx)
}

// Sweep deletes the parts that the head does not name: earlier ones, and those of a save that was cut off.
func (s *Store) Sweep(ctx context.Context) error {
	parts, err := s.client.List(ctx, kubeclient.Selection{Kind: kube.Secrets.KindInfo, Namespace: s.namespace, Labels: Label, MetadataOnly: true})
	if err != nil {
		return fmt.Errorf("listing the journal's Secrets: %w", err)
	}
	for _, part := range parts.Objects {
		if slices.Contains(s.head.Parts, part.Meta.GetName()) {
			continue
		}
		if err := s.client.Delete(ctx, part.Ref(), kubeclient.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting an old part of the journal: %w", err)
		}
	}
	return nil
}
