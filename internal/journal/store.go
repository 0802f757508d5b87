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

	"github.com/poolform/poolform/internal/client"
	"github.com/poolform/poolform/internal/kube"
)

const (
	// Name is the head's, and begins the names of the parts.
	Name = "poolform-journal"
	// Label is on the head and on the parts.
	Label = "poolform.io/journal"

	headKey = "head.json"
	partKey = "part"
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
	client    *client.Client
	namespace string
	object    *corev1.ConfigMap // the head as last seen; nil if there is none
	head      head
}

// Open reads the head.
func Open(ctx context.Context, c *client.Client, namespace string) (*Store, error) {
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

// Load returns the journal, which is empty if there is none.
func (s *Store) Load(ctx context.Context) (*Journal, error) {
	j := &Journal{Pools: map[string]Pool{}, Nodes: map[string]Node{}, Unsettled: map[string]string{}}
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
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unpacked, largest)).Decode(j)
	}
	if err != nil {
		return nil, s.damaged(err)
	}
	return j, nil
}

func digest(packed []byte) string { return fmt.Sprintf("%x", sha256.Sum256(packed)) }

// Save replaces the journal, all at once.
func (s *Store) Save(ctx context.Context, j *Journal) error {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(packer).Encode(j), packer.Close()); err != nil {
		return err
	}
	next := head{Version: Version, SHA256: digest(packed.Bytes()), Summary: j.summary()}
	if s.object != nil && next.SHA256 == s.head.SHA256 {
		return nil
	}
	revision := strings.ToLower(rand.Text()[:8])
	for part := range slices.Chunk(packed.Bytes(), partSize) {
		secret := kube.Secrets.New(&corev1.Secret{
			ObjectMeta: s.meta(fmt.Sprintf("%s-%s-%d", Name, revision, len(next.Parts))),
			Immutable:  new(true),
			Data:       map[string][]byte{partKey: part},
		})
		// The name is random, so one that exists is ours, from an attempt whose answer was lost.
		if _, err := s.client.Create(ctx, secret.Ref(), secret.JSON, client.WriteOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("saving the journal: %w", err)
		}
		next.Parts = append(next.Parts, secret.Meta.GetName())
	}
	if err := s.switchTo(ctx, next); err != nil {
		return fmt.Errorf("saving the journal: %w", err)
	}
	return s.Sweep(ctx)
}

func (s *Store) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name, Labels: map[string]string{Label: "true"}}
}

func (s *Store) switchTo(ctx context.Context, next head) error {
	encoded, err := json.Marshal(next)
	if err != nil {
		return err
	}
	object := &corev1.ConfigMap{ObjectMeta: s.meta(Name), Data: map[string]string{headKey: string(encoded)}}
	write := s.client.Create
	if s.object != nil {
		object.UID, object.ResourceVersion, write = s.object.UID, s.object.ResourceVersion, s.client.Update
	}
	o := kube.ConfigMaps.New(object)
	saved, err := write(ctx, o.Ref(), o.JSON, client.WriteOptions{})
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		if saved, err = s.client.Get(ctx, o.Ref()); err == nil && kube.ConfigMaps.Of(saved).Data[headKey] != string(encoded) {
			err = ErrChanged
		}
	}
	if err == nil {
		s.object, s.head = kube.ConfigMaps.Of(saved), next
	}
	return err
}

// Drop removes the journal.
func (s *Store) Drop(ctx context.Context) error {
	if s.object != nil {
		err := s.client.Delete(ctx, kube.ConfigMaps.Ref(s.namespace, Name), client.DeleteOptions{UID: s.object.UID, ResourceVersion: s.object.ResourceVersion})
		if apierrors.IsConflict(err) {
			err = ErrChanged
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("dropping the journal: %w", err)
		}
		s.object, s.head = nil, head{}
	}
	return s.Sweep(ctx)
}

// Sweep deletes the parts that the head does not name: earlier ones, and those of a save that was cut off.
func (s *Store) Sweep(ctx context.Context) error {
	parts, err := s.client.List(ctx, client.Selection{Kind: kube.Secrets.KindInfo, Namespace: s.namespace, Labels: Label, MetadataOnly: true})
	if err != nil {
		return fmt.Errorf("listing the journal's Secrets: %w", err)
	}
	for _, part := range parts.Objects {
		if slices.Contains(s.head.Parts, part.Meta.GetName()) {
			continue
		}
		if err := s.client.Delete(ctx, part.Ref(), client.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting an old part of the journal: %w", err)
		}
	}
	return nil
}
