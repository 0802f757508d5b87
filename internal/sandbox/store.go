package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/poolform/poolform/internal/kube"
)

// store writes to etcd behind the API server's back, as restoring a backup does.
// The API would replace each object's creationTimestamp, which decides the order
// of a rollout, drop its status, and refuse what an older release allowed.
type store struct {
	url string
}

// An operation is one step of a transaction of etcd's JSON gateway.
type operation struct {
	Put    *keyValue `json:"request_put,omitempty"`
	Delete *keyRange `json:"request_delete_range,omitempty"`
}

type keyValue struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

type keyRange struct {
	Key []byte `json:"key"`
	End []byte `json:"range_end"`
}

// What one transaction may hold, under etcd's default limits of 128 and 1.5 MiB.
const (
	maxOperations       = 128
	maxTransactionBytes = 1 << 20
)

func putKey(key string, value []byte) operation {
	return operation{Put: &keyValue{Key: []byte(key), Value: value}}
}

func deleteFolder(folder string) operation {
	return operation{Delete: &keyRange{Key: []byte(folder + "/"), End: []byte(folder + "0")}} // '0' follows '/'
}

// folderOf is where the API server keeps a kind.
func folderOf(kind *kube.KindInfo) string {
	switch {
	case kind == kube.Nodes.KindInfo:
		return "/registry/minions"
	case builtIn(kind):
		return path.Join("/registry", kind.Resource)
	default:
		return path.Join("/registry", kind.Group, kind.Resource)
	}
}

// builtIn reports whether a kind is Kubernetes' own, with no CRD.
func builtIn(kind *kube.KindInfo) bool {
	return !strings.Contains(kind.Group, ".") || kind == kube.Leases.KindInfo
}

// run carries out the operations in order, in as few transactions as fit.
func (s store) run(ctx context.Context, operations []operation) error {
	for len(operations) > 0 {
		count, size := 0, 0
		for count < min(len(operations), maxOperations) {
			if put := operations[count].Put; put != nil {
				size += len(put.Key) + len(put.Value)
			}
			if count > 0 && size > maxTransactionBytes {
				break
			}
			count++
		}
		if err := s.transact(ctx, operations[:count]); err != nil {
			return fmt.Errorf("writing to the sandbox's etcd: %w", err)
		}
		operations = operations[count:]
	}
	// A cache that has seen one key of the last transaction is at its revision. After one more, it has seen them all.
	return s.transact(ctx, []operation{putKey("/sandbox/revision", []byte("next"))})
}

func (s store) transact(ctx context.Context, operations []operation) error {
	body, err := json.Marshal(map[string][]operation{"success": operations})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/v3/kv/txn", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, answer)
	}
	return err
}
