package acm_test

import (
	"testing"

	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/model/acm"
	"github.com/poolform/poolform/plan"
)

// The answers are what handleKeys of config-policy-controller (ecf24b4) leaves of the same specs.
func TestEnforcingLeavesWhatTheRealControllerLeaves(t *testing.T) {
	object := func(spec string) jsonobj.Map {
		return jsonobj.Of([]byte(`{"metadata":{"name":"a"},"spec":` + spec + `}`))
	}
	for _, c := range []struct{ template, live, mustHave, mustOnlyHave string }{
		{`{"a":["x","z"]}`, `{"a":["y","x","y"]}`, `{"a":["x","z","y","y"]}`, `{"a":["x","z"]}`},
		{`{"a":[{"name":"u","b":"2"}]}`, `{"a":[{"name":"v"},{"name":"u","b":"1","c":true}]}`, `{"a":[{"b":"2","c":true,"name":"u"},{"name":"v"}]}`, `{"a":[{"b":"2","name":"u"}]}`},
		{`{"a":[{"path":"p","b":"2"}]}`, `{"a":[{"path":"p","b":"1"}]}`, `{"a":[{"b":"2","path":"p"},{"b":"1","path":"p"}]}`, `{"a":[{"b":"2","path":"p"}]}`},
		{`{"a":[{"path":"p"}]}`, `{"a":[{"path":"p","b":"1"}]}`, `{"a":[{"b":"1","path":"p"}]}`, `{"a":[{"path":"p"}]}`},
		{`{"a":["y","x"],"m":"1Gi"}`, `{"a":["x","y"],"m":"1024Mi"}`, `{"a":["x","y"],"m":"1024Mi"}`, `{"a":["x","y"],"m":"1024Mi"}`},
		{`{"a":["y","x"],"m":"2Gi"}`, `{"a":["x","y"],"m":"1024Mi"}`, `{"a":["y","x"],"m":"2Gi"}`, `{"a":["y","x"],"m":"2Gi"}`},
		{`{"a":null,"b":false}`, `{"a":{"c":1}}`, `{"a":{"c":1},"b":false}`, `{"a":null,"b":false}`},
		{`{"a":[]}`, `{"a":["x"],"b":1}`, `{"a":["x"],"b":1}`, `{"a":[]}`},
	} {
		for method, want := range map[plan.Method]string{plan.MustHave: c.mustHave, plan.MustOnlyHave: c.mustOnlyHave} {
			if got := string(jsonobj.Encode(acm.Enforce(object(c.template), object(c.live), method, "")["spec"])); got != want {
				t.Errorf("%s of %s over %s: got %s, want %s", method, c.template, c.live, got, want)
			}
		}
	}
}
