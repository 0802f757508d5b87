package tuned_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/poolform/poolform/internal/model/tuning/tuned"
)

func machine(cpus int) tuned.Host {
	return tuned.Host{
		Name: "worker-0", CPUs: cpus, Architecture: "amd64", Kernel: "5.14.0-570.el9.x86_64", Provider: "aws",
		Variant: tuned.Variant{Processor: tuned.Intel},
	}
}

// library names its first text p. Each later one starts with its name and a colon.
func library(p string, parents ...string) *tuned.Library {
	texts := map[string][]string{"p": {p}}
	for _, parent := range parents {
		name, text, _ := strings.Cut(parent, ":")
		texts[name] = append(texts[name], text)
	}
	return tuned.NewLibrary(texts)
}

func load(p string, parents ...string) *tuned.Result {
	return library(p, parents...).Load("p", machine(16), nil)
}

const (
	boot    = "[bootloader]\n"
	latency = "skew_tick=1 tsc=reliable rcupdate.rcu_normal_after_boot=1"
)

func TestProfilesGiveTheirLines(t *testing.T) {
	for name, c := range map[string]struct {
		texts []string
		want  string
	}{
		"CRLF":                         {[]string{"[bootloader]\r\ncmdline=a\r\ncmdline_b=b\r\n"}, "a b"},
		"an indented profile":          {[]string{"  [bootloader]\n  cmdline=a\n  cmdline_b=b\n"}, "a b"},
		"keys are case-sensitive":      {[]string{boot + "Cmdline=a\ncmdline=b\n[Bootloader]\ncmdline=c"}, "b"},
		"DEFAULT lends its keys":       {[]string{"[DEFAULT]\ncmdline_z=z\n" + boot + "cmdline=a"}, "a z"},
		"a comment does not end a key": {[]string{boot + "cmdline=one two\n# note\n three"}, "one tw"},
		"a backslash protects a sign":  {[]string{boot + "cmdline=x\ncmdline_a=\\-x\ncmdline_b=\\+y"}, "x -x +y"},
		"minus takes whole words":      {[]string{boot + "cmdline=a ab a\ncmdline_b=-a"}, "ab"},
		"an escaped variable":          {[]string{"[variables]\nx=1\n" + boot + `cmdline=a=\\${x} b=\${x}`}, "a=${x} b=1"},
		"an escaped colon":             {[]string{boot + `cmdline=${f:strip: a\:b }`}, "a:b"},
		"a wrong number of arguments":  {[]string{boot + "cmdline=${f:hex2cpulist:1:2}"}, "${f:hex2cpulist:1:2}"},
		"an assertion keeps its text":  {[]string{boot + "cmdline=${f:assertion:t:a:a}"}, "${f:assertion:t:a:a}"},
		"a stray brace stops calls":    {[]string{boot + "cmdline=} ${f:strip:a}"}, "} ${f:strip:a}"},
		"units of size":                {[]string{boot + "cmdline=${f:kb2s:4} ${f:s2kb:5} ${f:s2kb:7} ${f:cpulist2devs:1-2}"}, "8 2 4 cpu1,cpu2"},
		"a mask with commas":           {[]string{boot + "cmdline=${f:cpulist_pack:0x1,00000001,,3} ${f:cpulist2hex:}"}, "0,3,32 00000000"},
		"few CPUs invert in order":     {[]string{boot + "cmdline=${f:cpulist_invert:0-2}"}, "3,4,5,6,7,8,9,10,11,12,13,14,15"},
		"many invert in slot order":    {[]string{boot + "cmdline=${f:cpulist_invert:0-4,7-11,14-15}"}, "13,12,5,6"},
		"priority orders sections":     {[]string{"[late]\ntype=bootloader\npriority=5\ncmdline=late\n" + boot + "cmdline=early"}, "late"},
		"an empty section never wins":  {[]string{boot + "cmdline=a\n[other]\ntype=bootloader\ncmdline="}, "a"},
		"uname fits":                   {[]string{boot + "uname_regex=x86_64\ncmdline=a"}, "a"},
		"a parent's regex stays":       {[]string{"[main]\ninclude=q\n" + boot + "cmdline_b=b", "q:" + boot + "uname_regex=aarch64\ncmdline=a"}, ""},
		"a provider's profile":         {[]string{"[main]\ninclude=-provider-${f:exec:cat:/var/lib/ocp-tuned/provider}", "provider-aws:" + boot + "cmdline=a"}, "a"},
		"include sees no variable":     {[]string{"[main]\ninclude=-${v}\n[variables]\nv=aws"}, ""},
		"a diamond is read once":       {[]string{"[main]\ninclude=q,network-latency", "q:[main]\ninclude=network-latency\n" + boot + "cmdline_network_latency=a"}, "a"},
		"aws":                          {[]string{"[main]\ninclude=aws"}, "net.ifnames=0 nvme_core.io_timeout=4294967295"},
		"sap-hana-kvm-guest":           {[]string{"[main]\ninclude=sap-hana-kvm-guest"}, "skew_tick=1"},
		"intel-sst": {
			[]string{"[main]\ninclude=realtime,intel-sst\n[variables]\nisolated_cores=2\nisolate_managed_irq=N"},
			latency + " isolcpus=2 nosoftlockup",
		},
		"cpu-partitioning-powersave": {
			[]string{"[main]\ninclude=cpu-partitioning-powersave\n[variables]\nisolated_cores=4-31"},
			latency + " nohz=on nohz_full=4-31 rcu_nocbs=4-31 tuned.non_isolcpus=0000000f intel_pstate=passive nosoftlockup",
		},
		"only the last variables file is read": {
			[]string{"[main]\ninclude=realtime,cpu-partitioning\n[variables]\nisolated_cores=2\n" + boot + "drop=cmdline_network_latency;cmdline_cpu_part"},
			"isolcpus=2 intel_pstate=disable nosoftlockup",
		},
		"both branches alike": {[]string{boot + "cmdline=${f:regex_search_ternary:${f:exec:id}:x:a:a}"}, "a"},
		"an unknown parent that has no arguments": {
			[]string{"[main]\ninclude=site-${f:exec:hostname}\n" + boot + "cmdline=a", "site-1:[sysctl]\nx=1"}, "a",
		},
	} {
		if got := load(c.texts[0], c.texts[1:]...); got.Refusal != "" || strings.Join(tuned.Split(got.Line), " ") != c.want {
			t.Errorf("%s: got %q %s, want %q", name, got.Line, got.Refusal, c.want)
		}
	}
}

func TestProfilesAreRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"cmdline=a":                                       "line 1 comes before the first [section]",
		"\uFEFF[main]":                                    "line 1 comes before",
		"[main]\nsummary: a":                              "line 2 is neither",
		"[main]\n=a":                                      "line 2 is neither",
		"[main]\ninclude=realtme":                         "did you mean 'realtime'",
		"[main]\ninclude=openshift-node,":                 "a separator too many",
		"[sysctl]\npriority=high":                         "priority of section [sysctl]",
		"[variables]\nx=${f}":                             "names no function",
		boot + "uname_regex=(\ncmdline=a":                 "regular expression is not valid",
		"[main]\ninclude=realtime\n[variables]\ninclude=": "assertion 'isolated_cores are set' failed",
	} {
		if got := load(text); !strings.Contains(got.Refusal, want) || got.Line != "" {
			t.Errorf("%q: got %q %q, want a refusal with %q", text, got.Line, got.Refusal, want)
		}
	}
}

func TestWhatOnlyTheNodeKnowsIsUnknownWithTheReason(t *testing.T) {
	for want, texts := range map[string][]string{
		"(exec)":         {boot + "cmdline=a=${f:cpulist_pack:${f:exec:nproc}}"},
		"sockets":        {"[main]\ninclude=realtime"},
		"cpuinfo_regex":  {boot + "cpuinfo_regex=avx\ncmdline=a"},
		"cpuinfo_check":  {boot + "cmdline=${f:cpuinfo_check:avx:a:b}"},
		"lscpu_check":    {boot + "cmdline=${f:lscpu_check:Xeon:a:b}"},
		"variables file": {"[variables]\ninclude=/etc/site.conf\n" + boot + "cmdline=a=${x}"},
		"only Python":    {boot + "cmdline=${f:regex_search_ternary:a:(?<!b)a:x:y}"},
		"output of a":    {"[main]\ninclude=site-${f:exec:hostname}", "site-1:[main]\ninclude=network-latency"},
		"which of two":   {"[main]\ninclude=q", "q:" + boot + "cmdline=a", "q:" + boot + "cmdline=b"},
	} {
		if got := load(texts[0], texts[1:]...); tuned.Known(got.Line) || !strings.Contains(tuned.DependsOn(got.Line), want) {
			t.Errorf("%q: got %q %s, want it to depend on %q", texts[0], got.Line, got.Refusal, want)
		}
	}
	if got := library(boot+"cmdline=${f:cpulist_invert:1}").Load("p", machine(0), nil); !strings.Contains(tuned.DependsOn(got.Line), "number of CPUs") {
		t.Errorf("a node that reports no CPUs gives %q", got.Line)
	}
}

func TestAnUnknownLineStaysTheSameOnlyIfItsQuestionDoes(t *testing.T) {
	for _, c := range []struct{ text, old, other string }{
		{boot + "cmdline=a=${f:exec:cat:/one}", "/one", "/two"},
		{"[variables]\nx=${f:calc_isolated_cores:1}\n" + boot + "cmdline=${f:cpulist_invert:${x}}", "cores:1", "cores:2"},
		{boot + "cpuinfo_regex=avx\ncmdline=a", "=a\x00", "=b"},
		{boot + "cpuinfo_regex=avx\ncmdline=a", "avx", "sse"},
		{"[main]\ninclude=${f:exec:hostname}\n[variables]\nisolated_cores=1", "=1", "=2"},
	} {
		line := load(c.text).Line
		if edited := load(c.text + "\n[sysctl]\nvm.swappiness=1").Line; edited != line {
			t.Errorf("%q: a sysctl changes the line", c.text)
		}
		if edited := load(strings.TrimSuffix(strings.Replace(c.text+"\x00", c.old, c.other, 1), "\x00")).Line; edited == line {
			t.Errorf("%q: %s does not change the line", c.text, c.other)
		}
	}
}

func TestVariablesOutliveAReload(t *testing.T) {
	const text = "[main]\ninclude=cpu-partitioning\n[variables]\nisolated_cores=2-15\n"
	before := load(text + "no_balance_cores=4")
	reloaded, restarted := library(text).Load("p", machine(16), before), load(text)
	if reloaded.Line != before.Line || !strings.Contains(before.Line, " isolcpus=4 ") || strings.Contains(restarted.Line, " isolcpus=") {
		t.Errorf("before %q\nreloaded %q\nrestarted %q", before.Line, reloaded.Line, restarted.Line)
	}
}

func TestOnlyParentsAfterBareCommasAreWatched(t *testing.T) {
	for include, want := range map[string]bool{"a,b": true, "a,-b": true, "b;a": true, "a, b": false, "a;b": false, "a,\n b": false} {
		if got := library("[main]\ninclude="+include, "a:", "b:").Watched("p", machine(16)); got["b"] != want {
			t.Errorf("include=%s watches %v", include, got)
		}
	}
	if got := library("[main]\ninclude=realtime", "network-latency:[main]\ninclude=network-latency").Watched("p", machine(16)); !got["latency-performance"] {
		t.Errorf("the parents of a hidden stock profile are not watched: %v", got)
	}
}

func TestHostsThatAreAlikeShareOneResult(t *testing.T) {
	other := machine(16)
	other.Name = "worker-1"
	if l := library(boot + "cmdline=a"); l.Load("p", machine(16), nil) != l.Load("p", other, nil) {
		t.Error("the profile was computed twice")
	}
	if l := library(boot + "uname_regex=worker-0\ncmdline=a"); l.Load("p", machine(16), nil).Line != "a" || l.Load("p", other, nil).Line != "" {
		t.Error("uname_regex does not see the node's name")
	}
}

func TestProfilesThatExpandWithoutEndAreRefused(t *testing.T) {
	doubling, many := "[variables]\nv0=xxxxxxxx\n", "[variables]\n"
	for i := range 200 {
		doubling += fmt.Sprintf("v%d=${v%d}${v%d}\n", i+1, i, i)
		many += fmt.Sprintf("v%d=${f:cpulist2hex:0-65535}\n", i)
	}
	for name, text := range map[string]string{
		"doubling variables": doubling,
		"many long lists":    many,
		"a huge range":       boot + "cmdline=${f:cpulist_unpack:0-99999999999999999999999}",
		"a huge exclusion":   boot + "cmdline=${f:cpulist_unpack:1,!0-9999999999}",
		"deep nesting":       boot + "cmdline=" + strings.Repeat("${x", 100_000) + strings.Repeat("}", 100_000),
		"many deletions":     boot + "cmdline=" + strings.Repeat("a ", 100_000) + "\ncmdline_b=-" + strings.Repeat("b ", 100_000),
	} {
		if got := load(text).Refusal; !strings.Contains(got, "more than") && !strings.Contains(got, "beyond") {
			t.Errorf("%s: refusal %q", name, got)
		}
	}
}

func TestSplitKeepsQuotedSpaces(t *testing.T) {
	if got, want := tuned.Split("\ta=\"b c\"  d \"e f"), []string{`a="b c"`, "d", `"e f`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("[main]\ninclude=q;-r,realtime\n[variables]\nisolated_cores=0x0f,,^1\n"+boot+"cmdline=\"${f:cpulist_invert:${isolated_cores}}\"\n x", boot+"cmdline_q=-a", uint8(16))
	f.Add("[DEFAULT]\na=1\n[b]\ntype=bootloader\nuname_regex=x+\ncpuinfo_regex=y\ndrop=a,b\ncmdline=${f:lscpu_check:a\\:b:c}\\${f:strip:}", "[main]\ninclude=${f:exec:id}", uint8(0))
	f.Add("[main]\ninclude=q\n[variables]\ninclude=/x\na=${f:regex_search_ternary:${b}:c:${f:kb2s:1}:${f:hex2cpulist:f}}", "[variables]\nreplace=1\nb=${f:assertion:a:b:b}", uint8(255))
	f.Fuzz(func(t *testing.T, p, q string, cpus uint8) {
		first, host := library(p, "q:"+q), machine(int(cpus))
		result := first.Load("p", host, nil)
		if result.Refusal != "" && result.Line != "" || strings.Contains(result.Line, "\n") {
			t.Errorf("line %q with refusal %q", result.Line, result.Refusal)
		}
		if again := library(p, "q:"+q).Load("p", host, nil); again.Line != result.Line || again.Refusal != result.Refusal {
			t.Errorf("two runs give %q and %q", result.Line, again.Line)
		}
		if filled := tuned.Fill(result.Line, func(string) string { return "?" }); !tuned.Known(filled) || tuned.Known(result.Line) != (tuned.DependsOn(result.Line) == "") {
			t.Errorf("line %q fills to %q", result.Line, filled)
		}
		arguments := tuned.Split(result.Line)
		if again := tuned.Split(strings.Join(arguments, " ")); !slices.Equal(arguments, again) {
			t.Errorf("%q splits again into %q", arguments, again)
		}
		first.Load("p", host, result)
		first.Watched("p", host)
	})
}
