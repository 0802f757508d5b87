package fleet

import (
	"errors"
	"fmt"

	"github.com/poolform/poolform/internal/words"
)

// Duplicates finds the entries of a fleet that lead to the same cluster. The zero value is ready to use.
type Duplicates struct {
	byID, byServer map[string]entry
	found          []string
}

type entry struct{ name, id string }

// Add takes an entry, with its cluster's ID and its API server's address. Either is empty if it is not known.
func (t *Duplicates) Add(name, id, server string) {
	if t.byID == nil {
		t.byID, t.byServer = map[string]entry{}, map[string]entry{}
	}
	if first, seen := t.byID[id]; seen && id != "" {
		t.found = append(t.found, fmt.Sprintf("%s has the cluster ID of %s (%s)", name, first.name, id))
		return
	}
	// Behind different proxies, one address can stand for different clusters.
	if first, seen := t.byServer[server]; seen && server != "" && (id == "" || first.id == "") {
		t.found = append(t.found, fmt.Sprintf("%s has the API server of %s (%s)", name, first.name, server))
		return
	}
	t.byID[id], t.byServer[server] = entry{name, id}, entry{name, id}
}

// Err names the duplicates, if there are any.
func (t *Duplicates) Err() error {
	if len(t.found) == 0 {
		return nil
	}
	return errors.New("the fleet has more than one entry for a cluster: " + words.ListSome(t.found, 5) + ". Correct the kubeconfig or the context, or remove the entry")
}
