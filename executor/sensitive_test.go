package executor

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/plan"
	"github.com/poolform/poolform/planner"
)

// showsNo demands that nothing that a report can show of a plan, and nothing in the log, has the value.
func (w *world) showsNo(value string, p *plan.Plan) {
	w.Helper()
	shown := *p
	shown.Changes = slices.Clone(p.Changes)
	for i := range shown.Changes {
		shown.Changes[i].Write = plan.Write{}
	}
	w.lacks("the plan or the log", string(must(json.Marshal(shown)))+w.log(), value)
}

func (w *world) lacks(what, text, value string) {
	w.Helper()
	for _, form := range []string{value, url.PathEscape(value), base64.StdEncoding.EncodeToString([]byte(value))} {
		if at := strings.Index(text, form); at >= 0 {
			w.Errorf("%s shows the sensitive value: ...%s...", what, text[max(0, at-150):min(len(text), at+50)])
		}
	}
}

// readersShowNo demands that explain and snapshot, which know nothing of the journal, withhold the value.
func (w *world) readersShowNo(value string) {
	w.Helper()
	w.settled()
	state := must(must(cluster.FromConfig(w.sb.Config())).Read(w.Context()))
	w.lacks("explain", string(must(json.Marshal(must(planner.Explain(&plan.Desired{}, state, "worker-0", ""))))), value)
	dir := filepath.Join(w.TempDir(), "snapshot")
	w.check(cluster.WriteSnapshot(state, dir))
	snapshot := must(cluster.ReadSnapshot(dir))
	for _, o := range snapshot.All() {
		w.lacks("the snapshot's "+o.Ref().String(), string(o.JSON), value)
		if config := kube.MachineConfigs.Of(o); config != nil {
			for _, file := range must(mco.NewModel(snapshot).Config(config)).Storage.Files {
				w.lacks("the snapshot's "+file.Path, string(must(ignition.Contents(file))), value)
			}
		}
	}
}

func TestASensitiveValueStaysWithheldAfterItsBlockIsRemovedOrEdited(t *testing.T) {
	const value = "quite-ordinary-words"
	with := func(value, block string) string {
		return fmt.Sprintf("variable \"v\" {\n default = %q\n sensitive = true\n}\n%s", value, block)
	}
	config := func(body string) string { return "machine_config \"s\" {\n pools = [\"worker\"]\n" + body + "\n}" }
	for name, block := range map[string]string{
		"a file":            config("file \"/etc/s.conf\" {\n content = var.v\n}"),
		"a unit":            config("unit \"s.service\" {\n content = \"[Service]\\nExecStart=/bin/echo ${var.v}\\n\"\n}"),
		"a kernel argument": config(`kernel_arguments = ["quiet", "site=${var.v}"]`),
		"a kubelet setting": "kubelet \"s\" {\n pools = [\"worker\"]\n allowed_unsafe_sysctls = [\"net.${var.v}\"]\n}",
	} {
		for change, after := range map[string]string{"removed": "", "edited": with("some-other-phrase", block)} {
			t.Run(name+", "+change, func(t *testing.T) {
				w := plain(t)
				w.apply(with(value, block))
				w.showsNo(value, w.hold(after).Plan)
				w.readersShowNo(value)
				w.showsNo(value, w.ended(Declined)(w.executor(Options{}).Release(t.Context(), ReleaseRequest{Confirm: decline})).Plan)
				w.showsNo(value, w.ended(Done)(w.executor(Options{}).Rollback(t.Context(), RollbackRequest{})).Plan)
				w.readersShowNo(value)
				w.matches(with(value, block))
			})
		}
	}
}
