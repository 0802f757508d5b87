package kube_test

import (
	"reflect"
	"testing"

	"github.com/poolform/poolform/internal/kube"
)

func TestAQuicklyParsedNodeLacksOnlyItsImages(t *testing.T) {
	const head = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"a","labels":{"b":"c"}},"spec":{"unschedulable":true}`
	for _, rest := range []string{
		`}`,
		`,"status":null}`,
		`,"status":{"allocatable":{"cpu":"4"},"images":[{"names":["d"],"sizeBytes":1}],"nodeInfo":{"bootID":"e"}}}`,
	} {
		want, err := kube.Nodes.Parse([]byte(head + rest))
		if err != nil {
			t.Fatal(err)
		}
		kube.Nodes.Of(want).Status.Images = nil
		if got, err := kube.Nodes.ParseQuickly([]byte(head + rest)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", rest, got, err)
		}
	}
	if _, err := kube.Nodes.ParseQuickly([]byte(head + `,"status":{"conditions":1}}`)); err == nil {
		t.Error("a damaged status is accepted")
	}
}
