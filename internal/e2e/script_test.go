package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/sandbox"
	"github.com/poolform/poolform/internal/sandbox/proxy"
	"github.com/poolform/poolform/internal/sandbox/sandboxtest"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/internal/testutil/recorded"
	"github.com/poolform/poolform/plan"
)

// TestScripts runs each file of testdata. Beside testscript's own commands they have:
//
//	cluster [SNAPSHOT]        load the sandbox, by default with a made-up cluster, and set $KUBECONFIG
//	fleet NAME...             load a sandbox for each name, with its kubeconfig in bin/NAME.kubeconfig
//	on NAME                   turn the commands below to that sandbox of the fleet
//	written [NAME]...         since the last look, poolform has written to exactly these of the fleet
//	recorded                  set $RECORDED to the conformance cases, or skip
//	exits CODE PROGRAM...     run a program that must end with that code
//	fault NAME [off]          switch a fault of the sandbox
//	freeze STANDIN [off]      hold a stand-in back, or let it go on
//	ipv6                      reach the sandbox through [::1]
//	user NAME                 reach it as a user with no roles
//	get KIND/NAME             print an object as YAML
//	create FILE               create an object, as someone else would
//	apply-as MANAGER FILE     apply an object on the server, as kubectl apply --server-side --field-manager does
//	capture NAME PATTERN      set $NAME to the last match of the pattern's group in stdout
//	patch KIND/NAME JSON [status]
//	delete KIND/NAME
//	settle                    wait until all is quiet
//	reboots [NODE=COUNT]...   once all is quiet, exactly these nodes have rebooted
//	paused [POOL]...          exactly these pools are paused
//
// A message that names a path or a port is folded in other places on another machine. Match its words with \s+ between them.
func TestScripts(t *testing.T) {
	for _, file := range fixture.Glob(t, "testdata/*.txtar") {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			s := &script{t: t}
			testscript.RunT(inPlace{t}, testscript.Params{
				Files: []string{file}, UpdateScripts: *update, RequireExplicitExec: true,
				Setup: func(env *testscript.Env) error {
					env.Setenv("PATH", searchPath())
					env.Setenv("EXAMPLES", filepath.Join(repository, "examples"))
					env.Setenv("TESTDATA", filepath.Join(repository, "internal", "e2e", "testdata"))
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"cluster": plain(s.cluster), "recorded": plain(s.recorded), "exits": plain(exits), "fault": plain(s.fault),
					"freeze": plain(s.freeze), "ipv6": plain(s.ipv6), "user": plain(s.user), "get": s.get, "create": plain(s.create), "patch": plain(s.patch),
					"apply-as": plain(s.applyAs), "capture": plain(capture), "delete": plain(s.delete), "settle": plain(s.settle), "reboots": plain(s.reboots), "paused": plain(s.paused),
					"fleet": plain(s.fleet), "on": plain(s.on), "written": plain(s.written),
				},
			})
		})
	}
}

// inPlace runs a script in the test that it is given, not beside others: they share one API server.
type inPlace struct{ *testing.T }

func (inPlace) Parallel()                               {}
func (inPlace) Verbose() bool                           { return testing.Verbose() }
func (p inPlace) Run(_ string, test func(testscript.T)) { test(p) }

// plain makes a command that cannot be negated.
func plain(command func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		command(ts, args)
	}
}

type script struct {
	t        *testing.T
	sandbox  *sandbox.Sandbox
	client   *kubeclient.Client
	clusters map[string]*fleetCluster
}

func (s *script) cluster(ts *testscript.TestScript, args []string) {
	state := fixture.Cluster(fixture.Options{})
	if len(args) > 0 {
		state = must(cluster.ReadSnapshot(ts.MkAbs(args[0])))(s.t)
	}
	s.sandbox = sandboxtest.Load(s.t, state, sandbox.Behaviour{})
	s.client = must(kubeclient.New(s.sandbox.Config()))(s.t)
	s.connect(ts, s.sandbox.Kubeconfig())
}

func (s *script) connect(ts *testscript.TestScript, kubeconfig []byte) {
	ts.Setenv("KUBECONFIG", write(s.t, filepath.Join(s.t.TempDir(), "kubeconfig"), kubeconfig))
}

func (s *script) recorded(ts *testscript.TestScript, _ []string) {
	ts.Setenv("RECORDED", recorded.Path(s.t))
}

func (s *script) ipv6(ts *testscript.TestScript, _ []string) {
	through := must(proxy.Start(s.sandbox.Config(), proxy.Options{IPv6: true}))(s.t)
	s.t.Cleanup(through.Stop)
	s.connect(ts, through.Kubeconfig())
}

func (s *script) user(ts *testscript.TestScript, args []string) {
	s.connect(ts, must(s.sandbox.User(args[0]))(s.t).Kubeconfig)
}

func exits(ts *testscript.TestScript, args []string) {
	if code := strconv.Itoa(exitCode(ts.Exec(args[1], args[2:]...))); code != args[0] {
		ts.Fatalf("it ended with %s", code)
	}
}

// exitCode gives -1 for a program that did not end by itself.
func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -1
	}
	return 0
}

func (s *script) fault(ts *testscript.TestScript, args []string) {
	ts.Check(sandbox.Fault(args[0]).Validate())
	s.sandbox.SetFault(sandbox.Fault(args[0]), len(args) == 1)
}

func (s *script) freeze(_ *testscript.TestScript, args []string) {
	if thaw := s.sandbox.Freeze(sandbox.StandIn(args[0])); len(args) > 1 {
		thaw()
	}
}

// refOf reads Kind/name or Kind/namespace/name.
func refOf(ts *testscript.TestScript, text string) plan.Ref {
	parts := strings.Split(text, "/")
	for _, kind := range kube.Kinds() {
		if kind.Name == parts[0] {
			return kind.Ref(strings.Join(parts[1:len(parts)-1], ""), parts[len(parts)-1])
		}
	}
	ts.Fatalf("there is no kind %s", parts[0])
	return plan.Ref{}
}

func (s *script) get(ts *testscript.TestScript, negated bool, args []string) {
	switch o := sandboxtest.Settle(s.t, s.sandbox).Get(refOf(ts, args[0])); {
	case (o == nil) != negated:
		ts.Fatalf("it exists: %t", o != nil)
	case o != nil:
		fmt.Fprintf(ts.Stdout(), "%s", must(yaml.JSONToYAML(o.JSON))(s.t))
	}
}

func (s *script) object(ts *testscript.TestScript, file string) *kube.Object {
	return must(kube.Parse(must(yaml.YAMLToJSON(must(os.ReadFile(ts.MkAbs(file)))(s.t)))(s.t)))(s.t)
}

func (s *script) applyAs(ts *testscript.TestScript, args []string) {
	o := s.object(ts, args[1])
	_, err := s.client.Patch(s.t.Context(), o.Ref(), types.ApplyYAMLPatchType, o.JSON, kubeclient.WriteOptions{FieldManager: args[0]})
	ts.Check(err)
}

func capture(ts *testscript.TestScript, args []string) {
	matches := regexp.MustCompile(args[1]).FindAllStringSubmatch(ts.ReadFile("stdout"), -1)
	if len(matches) == 0 {
		ts.Fatalf("nothing in stdout matches")
	}
	ts.Setenv(args[0], matches[len(matches)-1][1])
}

func (s *script) create(ts *testscript.TestScript, args []string) {
	o := s.object(ts, args[0])
	_, err := s.client.Create(s.t.Context(), o.Ref(), o.JSON, kubeclient.WriteOptions{})
	ts.Check(err)
}

func (s *script) patch(ts *testscript.TestScript, args []string) {
	options := kubeclient.WriteOptions{Subresource: strings.Join(args[2:], "")}
	_, err := s.client.Patch(s.t.Context(), refOf(ts, args[0]), types.MergePatchType, []byte(args[1]), options)
	ts.Check(err)
}

func (s *script) delete(ts *testscript.TestScript, args []string) {
	ts.Check(s.client.Delete(s.t.Context(), refOf(ts, args[0]), kubeclient.DeleteOptions{}))
}

func (s *script) settle(*testscript.TestScript, []string) { sandboxtest.Settle(s.t, s.sandbox) }

func (s *script) reboots(ts *testscript.TestScript, want []string) {
	if got := rebootsOf(s.t, s.sandbox); got != strings.Join(want, " ") {
		ts.Fatalf("the reboots are: %s", got)
	}
}

// rebootsOf waits until all is quiet, and gives "worker-0=1 worker-1=1".
func rebootsOf(t *testing.T, sb *sandbox.Sandbox) string {
	t.Helper()
	sandboxtest.Settle(t, sb)
	counts := must(sb.Reboots(t.Context()))(t)
	var pairs []string
	for _, node := range slices.Sorted(maps.Keys(counts)) {
		pairs = append(pairs, fmt.Sprintf("%s=%d", node, counts[node]))
	}
	return strings.Join(pairs, " ")
}

func (s *script) paused(ts *testscript.TestScript, want []string) {
	if got := pausedPools(s.t, s.sandbox); !slices.Equal(got, want) {
		ts.Fatalf("the paused pools are: %v", got)
	}
}

func pausedPools(t *testing.T, sb *sandbox.Sandbox) []string {
	t.Helper()
	var names []string
	for _, pool := range kube.Pools.List(sandboxtest.Settle(t, sb)) {
		if pool.Spec.Paused {
			names = append(names, pool.Name)
		}
	}
	return names
}
