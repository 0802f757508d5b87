package check_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

// The addresses in these tests are only ever read as text.
func TestPollingTheMetadataServiceIsPointedOut(t *testing.T) {
	const url, script = "http://169.254.169.254/latest/meta-data/local-ipv4", "/usr/local/bin/ip"
	const once, service = "#!/bin/sh\ncurl " + url + "\n", "[Service]\nExecStart=" + script + "\n"
	inScript := func(name, text string, want plan.Severity) scenario {
		return scenario{name: name, change: onWorkers(script, text), want: want}
	}
	timed := func(name, timer string, want plan.Severity) scenario {
		return scenario{name: name, change: onWorkers(script, once, "ip.service", service, "ip.timer", "[Timer]\n"+timer+"\n"), want: want}
	}
	openStack := onNodes("", func(n *corev1.Node) { n.Spec.ProviderID = "openstack:///1" })
	expect(t, "metadata-dependency",
		inScript("until", "until curl -sf "+url+"; do sleep 1; done", plan.Warning),
		inScript("over several lines", "while true\ndo\n  wget "+url+"\ndone", plan.Warning),
		inScript("through a constant", "URL="+url+"\nwhile :; do\n curl $URL\ndone", plan.Warning),
		inScript("through a function", "ask() {\n curl "+url+"\n}\nwhile ! ask; do sleep 1; done", plan.Warning),
		inScript("over IPv6, in Python", "while True:\n  get('http://[fd00:ec2::254]/')", plan.Warning),
		inScript("another cloud's address", "while :; do curl http://169.254.0.23/latest; done", plan.Warning),
		inScript("the client's own loop", "curl --retry 600 "+url, plan.Warning),
		inScript("a few retries", "curl --retry 5 "+url, silent),
		inScript("the node's own DNS cache", "while :; do curl http://169.254.20.10:8080/health; done", silent),
		inScript("once", once, silent),
		inScript("once, before a loop", "IP=$(curl "+url+")\nfor i in 1 2; do echo $IP; done", silent),
		inScript("in a comment", "while true; do\n# "+url+"\nsleep 1; done", silent),
		inScript("a time server", "while true; do ping 169.254.169.123; done", silent),
		timed("every 30 s", "OnUnitActiveSec=30s", plan.Warning),
		timed("every minute", "OnCalendar=*-*-* *:*:00", plan.Warning),
		timed("every hour", "OnUnitActiveSec=1h", silent),
		timed("once after boot", "OnBootSec=10", silent),
		scenario{name: "a unit's own loop", change: onWorkers("ip.service", "[Service]\nExecStart=/bin/sh -c 'while true; do curl "+url+"; done'\n"), want: plan.Warning},
		scenario{name: "a unit that restarts", change: onWorkers("ip.service", "[Service]\nExecStart=/usr/bin/curl "+url+"\nRestart=always\nRestartSec=5\n"), want: plan.Warning},
		scenario{name: "OpenStack on 4.11", cluster: fixture.Options{Release: "4.11.9"}, then: openStack, change: rebootWorkers, want: plan.Warning},
		scenario{name: "OpenStack on 4.12", cluster: fixture.Options{Release: "4.12.0"}, then: openStack, change: rebootWorkers},
		scenario{name: "elsewhere on 4.11", cluster: fixture.Options{Release: "4.11.9"}, change: rebootWorkers},
	)
}

func TestIPv6AddressesNeedBracketsBesideAPort(t *testing.T) {
	var scenarios []scenario
	for line, fix := range map[string]string{
		"SERVER=https://fd02::d19a:12000":       "[fd02::d19a]:12000",
		"url: http://admin@2001:db8::1/path":    "[2001:db8::1]",
		"--server=fd02::d19a:12000":             "[fd02::d19a]:12000",
		"peer:fd02::d19a:12000":                 "[fd02::d19a]:12000",
		`"to": "2001:db8:0:0:0:0:0:1:514"`:      "[2001:db8:0:0:0:0:0:1]:514",
		"endpoint = 2001:db8::1:8080":           "[2001:db8::1]:8080",
		"endpoint: 2001:db8::1:7431":            "[2001:db8::1]:7431",
		"SERVER=fd00::1:9000":                   "[fd00::1]:9000",
		"SERVER=fd00::1:7431":                   "",
		"SERVER=https://[fd02::d19a]:12000/a":   "",
		"NTP=2001:db8::123":                     "",
		"nameserver 2001:4860:4860::8888":       "",
		"address=2001:db8::1:8080/64":           "",
		"MAC=52:54:00:3d:3a:d6 at 12:30:45":     "",
		"pci=0000:3b:00.1 std::vector a::b":     "",
		"bind :::6443":                          "",
		"# see http://fd02::d19a:12000":         "",
		"ip=10.0.0.2::10.0.0.1:255.255.255.0:a": "",
	} {
		s := scenario{name: line, change: onWorkers("/etc/agent.env", "A=1\n"+line+"\n")}
		if fix != "" {
			s.want, s.says = plan.Error, list("Line 2", "Write "+fix)
		}
		scenarios = append(scenarios, s)
	}
	const bad = "https://fd02::d19a:12000"
	expect(t, "address-malformed", append(scenarios,
		scenario{name: "in a unit", change: onWorkers("a.service", "[Service]\nExecStart=/bin/a "+bad+"\n"), want: plan.Error},
		scenario{name: "in a kernel argument", change: list(arguments("worker", "'log="+bad+"'")), want: plan.Error},
		scenario{name: "in another kind", change: list("{apiVersion: config.openshift.io/v1, kind: Proxy, metadata: {name: cluster}, spec: {httpProxy: '" + bad + "'}}"), want: plan.Error},
		scenario{name: "in a secret file", change: onWorkers(mco.PullSecretFile, `{"auths":{"`+bad+`":{"auth":"x"}}}`), want: plan.Error, says: list("!fd02")},
		scenario{name: "already on the nodes", given: onWorkers("/etc/a", bad), change: onWorkers("/etc/a", bad+"\nmore")},
	)...)
}

func TestNoFragmentOfASensitiveValueIsQuoted(t *testing.T) {
	const value = "https://fd02::d19a:12000/hook"
	desired := manifests(t, onWorkers("/etc/a", "URL="+value), nil)
	desired.Sensitive = list(value)
	findings := withCode(planned(t, desired, fixture.Cluster(fixture.Options{})), "address-malformed")
	if len(findings) != 1 || strings.Contains(fmt.Sprint(findings), "d19a") {
		t.Errorf("got %+v", findings)
	}
}

func TestEveryFileInTheStaticPodFolderIsAPod(t *testing.T) {
	const folder = "/etc/kubernetes/manifests/"
	const good = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: scrub\nspec:\n  containers:\n  - name: scrub\n    image: r.example.com/scrub:1\n"
	bad := func(name, text, says string) scenario {
		return scenario{name: name, change: onWorkers(folder+"scrub.yaml.bak", text), want: plan.Error, says: list(says)}
	}
	expect(t, "static-pod",
		scenario{name: "a pod", change: onWorkers(folder+"scrub.yaml", good), want: plan.Info, says: list("4 nodes")},
		scenario{name: "with a script", change: onWorkers(folder+"scrub.yaml", good+"    command: [/bin/sh, -c, 'echo ${HOME}']\n"), want: plan.Info},
		bad("runs once", good+"  restartPolicy: OnFailure\n", "runs to completion"),
		bad("a Go template", strings.Replace(good, "r.example.com/scrub:1", "{{.Image}}", 1), "placeholders"),
		bad("a quoted one", good+"    args: ['--ip={{ .NodeIP }}']\n", "placeholders"),
		bad("one in a script", good+"    command: [/bin/sh, -c, 'scrub {{ .Path }}']\n", "placeholders"),
		scenario{name: "an output format", change: onWorkers(folder+"scrub.yaml", good+"    command: [sh, -c, 'podman inspect -f {{.Id}} a']\n"), want: plan.Info},
		bad("a variable", strings.Replace(good, "r.example.com/scrub:1", "${IMAGE}", 1), "placeholders"),
		bad("another kind", strings.Replace(good, "Pod", "Deployment", 1), "not a v1 Pod"),
		bad("notes", "remember the milk", "not a v1 Pod"),
		bad("no image", strings.TrimSuffix(good, "    image: r.example.com/scrub:1\n"), "image"),
		scenario{name: "already there", given: onWorkers(folder+"t.yaml", "junk"), want: plan.Warning},
		scenario{name: "moved out", given: onWorkers(folder+"t.yaml", "junk"), change: onWorkers("/etc/kubernetes/t.yaml", "junk")},
		scenario{name: "a dot file", change: onWorkers(folder+".scrub", "junk")},
		scenario{name: "a subfolder", change: onWorkers(folder+"old/scrub.yaml", "junk")},
	)
}

func TestARemovedFileThatIsStillNamedIsPointedOut(t *testing.T) {
	removing := func(name, line string, want plan.Severity) scenario {
		user := machineConfig("70-user", "worker", contents("a.service", "[Service]\n"+line+"\n"))
		return scenario{name: name, given: append(onWorkers("/etc/a.conf", "x"), user), change: onWorkers("/etc/b.conf", "x"), want: want}
	}
	requiring := func(key string) string {
		return machineConfig("70-user", "worker", contents("a.service", "[Unit]\n"+key+"=c.service b.service\n"))
	}
	moved := removing("as an argument", "ExecStart=/bin/a --config=/etc/a.conf", plan.Warning)
	moved.says = list("a.service", "now at /etc/b.conf")
	expect(t, "file-in-use", moved,
		removing("as a command", "ExecStart=-/etc/a.conf", plan.Warning),
		removing("optional", "EnvironmentFile=-/etc/a.conf", silent),
		removing("a longer path", "ExecStart=/bin/a /etc/a.conf.d/x /opt/etc/a.conf", silent),
		removing("a comment", "# /etc/a.conf", silent),
		scenario{name: "a required unit", given: append(onWorkers("b.service", "[Service]\nExecStart=/bin/b\n"), requiring("Requires")), delete: list("MachineConfig/60-extra"), want: plan.Warning},
		scenario{name: "a wanted unit", given: append(onWorkers("b.service", "[Service]\nExecStart=/bin/b\n"), requiring("Wants")), delete: list("MachineConfig/60-extra")},
		scenario{name: "both go", given: onWorkers("/etc/a", "x", "/etc/b", "/etc/a"), delete: list("MachineConfig/60-extra")},
	)
}

func TestPathsThatANodeCannotWriteAreStopped(t *testing.T) {
	at := func(path string, want plan.Severity) scenario {
		return scenario{name: path, change: onWorkers(path, "x"), want: want}
	}
	expect(t, "path-read-only",
		at("/usr/bin/tool", plan.Error), at("/lib/udev/rules.d/a.rules", plan.Error), at("/data/a", plan.Error),
		at("/usr/local/bin/tool", silent), at("/opt/a", silent), at("/var/lib/a", silent),
	)
	expect(t, "path-conflict",
		at("/etc/kubernetes/kubelet.conf/extra", plan.Error), at("/etc/chrony.conf/a", plan.Error), at("/etc/containers", plan.Error),
		at("/etc/kubernetes/kubelet.conf.d/extra", silent),
	)
	expect(t, "generated-file-replaced",
		scenario{name: "registries.conf", change: onWorkers(mco.RegistriesFile, ""), want: plan.Warning, says: list("mirror sets")},
		at("/etc/containers/registries.conf.d/a.conf", silent),
		scenario{name: "through a KubeletConfig", change: list(densePods)},
	)
}

func TestEnablingAUnitThatNothingSuppliesIsPointedOut(t *testing.T) {
	enabling := func(name string) []string {
		return list(machineConfig("70-on", "worker", "config: {ignition: {version: 3.2.0}, systemd: {units: [{name: '"+name+"', enabled: true}]}}"))
	}
	expect(t, "unit-unknown",
		scenario{name: "misspelt", change: enabling("kdumpd.service"), want: plan.Warning, says: list("Did you mean kdump.service?")},
		scenario{name: "the host's", change: enabling("kdump.service")},
		scenario{name: "another config's", given: onWorkers("a.service", "[Service]\nExecStart=/bin/a\n"), change: enabling("a.service")},
		scenario{name: "an instance of a file", given: onWorkers("/etc/systemd/system/a@.service", "[Service]\n"), change: enabling("a@one.service")},
	)
}

func TestFilesThatDoNotParseAreStopped(t *testing.T) {
	with := func(name, text string, line int) scenario {
		s := scenario{name: name + text, change: onWorkers(name, text)}
		if line > 0 {
			s.want, s.says = plan.Error, list(fmt.Sprint("at line ", line), "!hunter2")
		}
		return s
	}
	expect(t, "syntax-invalid",
		with("a.service", "# note\nExecStart=hunter2\n[Service]\n", 2),
		with("/etc/systemd/system/a.service", "[Service]\nExecStart=/bin/a\n  hunter2\n", 3),
		with("/etc/systemd/system/a.service.d/a.conf", "Environment=hunter2\n", 1),
		with("/etc/crio/crio.conf.d/99-a", "[crio]\nkey = hunter2\n", 2),
		with("/etc/containers/policy.json", "{\n\"a\": hunter2}", 2),
		with("/etc/containers/policy.json", "", 1),
		with("a.service", "[Service]\nExecStart=/bin/a \\\n# note\n  more\n", 0),
		with("/etc/crio/crio.conf.d/99-a", "[crio.runtime]\nkey = 1\n", 0),
		with("/etc/other.conf", "[[[", 0),
	)
	expect(t, "crlf-script",
		scenario{name: "a script", change: onWorkers("/usr/local/bin/a", "#!/bin/sh\r\ntrue\r\n"), want: plan.Error},
		scenario{name: "one that is sourced", change: onWorkers("/etc/profile.d/a.sh", "A=1\r\n"), want: plan.Warning},
		scenario{name: "a banner", change: onWorkers("/etc/motd", "Hello\r\n")},
	)
}

func TestAModeWithoutItsZeroIsStopped(t *testing.T) {
	mode := func(text string) []string {
		return list(machineConfig("60-a", "worker", "config: {ignition: {version: 3.2.0}, storage: {files: [{path: /etc/a, mode: "+text+", contents: {source: 'data:,'}}]}}"))
	}
	expect(t, "mode-decimal",
		scenario{name: "644", change: mode("644"), want: plan.Error, says: list("01204", "420 in JSON")},
		scenario{name: "400", change: mode("400"), want: plan.Warning},
		scenario{name: "0644", change: mode("0644")},
		scenario{name: "493", change: mode("493")},
		scenario{name: "unchanged", given: mode("644"), change: mode("644")},
	)
}
