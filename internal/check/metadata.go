package check

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/releases"
	"github.com/poolform/poolform/plan"
)

// metadataDependency finds what depends on a cloud's metadata service, which limits the rate of its callers. It only
// reads text, and contacts no address.
func metadataDependency(v *view) []plan.Finding {
	findings := v.openStackReboots()
	for _, p := range v.pools {
		added := map[string]*addition{}
		for _, a := range v.additions {
			if slices.Contains(a.pools, p) {
				added[a.name] = a
			}
		}
		if len(added) == 0 {
			continue
		}
		for _, poll := range findPolling(v.nodeFiles(p.to)) {
			if i := slices.IndexFunc(poll.through, func(name string) bool { return added[name] != nil }); i >= 0 {
				findings = append(findings, about(plan.Finding{
					Code: plan.CodeMetadataDependency, Severity: plan.Warning, Source: added[poll.through[i]].source,
					Summary: fmt.Sprintf("%s polls the cloud's metadata service %s", poll.through[0], poll.how),
					Detail:  "Such services limit their callers, some to 20 requests an hour. A node that has used up its share gets no address after a reboot.",
					Fix:     "Ask once and keep the answer in a file, or wait for many minutes between attempts.",
				}, p))
			}
		}
	}
	return merged(findings)
}

// pollsOpenStack reports whether a release's kubelet keeps asking OpenStack for the node's address.
func pollsOpenStack(release releases.Release) bool {
	return release != releases.Release{} && release.Before(releases.Release{Major: 4, Minor: 12})
}

func (v *view) openStackReboots() []plan.Finding {
	running := []releases.Release{v.before.Release.Running}
	if version := kube.ClusterVersions.Get(v.Before, "version"); version != nil {
		running = append(running, releases.Parse(version.Status.Desired.Version))
	}
	if !slices.ContainsFunc(running, pollsOpenStack) {
		return nil
	}
	onOpenStack := isOpenStack(kube.Infrastructures.Get(v.Before, "cluster"))
	if controller := kube.ControllerConfigs.Get(v.Before, mco.ControllerConfigName); controller != nil {
		onOpenStack = onOpenStack || isOpenStack(controller.Spec.Infra)
	}
	rebooting := lists.Filter(v.nodes, func(n *node) bool {
		return n.reboots() && (onOpenStack || strings.HasPrefix(n.Spec.ProviderID, "openstack:"))
	})
	if len(rebooting) == 0 {
		return nil
	}
	return []plan.Finding{{
		Code: plan.CodeMetadataDependency, Severity: plan.Warning, Nodes: kube.Names(rebooting), Source: cause(rebooting),
		Summary: fmt.Sprintf("On OpenStack before 4.12, %s may come back from the reboot without an address", some(kube.Names(rebooting))),
		Detail:  "The kubelet asks the metadata service for it over and over. Where that service limits requests, a restarted node gets no answer.",
		Fix:     "Check the kubelets' journals for status 429 from the metadata service first, or upgrade to 4.12.",
	}}
}

func isOpenStack(infra *configv1.Infrastructure) bool {
	return infra != nil && (infra.Spec.PlatformSpec.Type == configv1.OpenStackPlatformType ||
		infra.Status.PlatformStatus != nil && infra.Status.PlatformStatus.Type == configv1.OpenStackPlatformType ||
		infra.Status.Platform == configv1.OpenStackPlatformType) //nolint:staticcheck // old releases are the point
}

var (
	// metadataAddress fits the well-known ones, and a URL on the default port of any link-local
	// IPv4 address: clouds differ in theirs, and a node's own services there have a port.
	metadataAddress = regexp.MustCompile(`(?i)\b(169\.254\.169\.254|169\.254\.170\.2|fd00:ec2::254|fe80::a9fe:a9fe|metadata\.google\.internal)\b|` +
		`https?://169\.254\.\d+\.\d+([^:\d]|$)`)
	// manyRetries is a client's own loop: 20 attempts or more, or no limit.
	manyRetries = regexp.MustCompile(`--(retry|tries)[= ]+([2-9]\d|[1-9]\d{2,})\b|--tries[= ]+(0|inf)\b`)
	// metadataHints spare most files the slower pattern.
	metadataHints = []string{"169.254.", "::254", "::a9fe", "::A9FE", "metadata.google"}
	// loopWord finds shell keywords where a command may start, and the loops of other languages.
	loopWord      = regexp.MustCompile(`(?:^|[;&|({'"]|\bdo\b|\bthen\b)\s*(while|until|for|watch|done)\b`)
	constantLine  = regexp.MustCompile(`^(?:export |local |readonly |Environment="?)?([A-Za-z_]\w*)\s*=\s*["']?[\w\[]`)
	functionStart = regexp.MustCompile(`^(?:(?:function|def)\s+([\w-]+)|([\w-]+)\s*\(\)\s*(?:\{|$))`)
	fetcher       = regexp.MustCompile(`\b(curl|wget)\b`)
	everyMinutes  = regexp.MustCompile(`^minutely$|\*:(\*|0?0/0?[1-9]\b)`)
	cronOften     = regexp.MustCompile(`^(\*|\*/[1-9])\s+\*\s`)
)

// shortInterval is the pause below which repeated requests count as polling.
const shortInterval = 10 * time.Minute

// polling is one way in which a node would keep asking.
type polling struct {
	through []string // the files and units that take part, first the one that asks
	how     string
}

func findPolling(pieces []nodeFile) []polling {
	var found []polling
	for _, client := range pieces {
		if !slices.ContainsFunc(metadataHints, func(hint string) bool { return strings.Contains(client.text, hint) }) {
			continue
		}
		code := codeOf(client.text)
		if !metadataAddress.MatchString(code) {
			continue
		}
		if asksInLoop(code) {
			found = append(found, polling{[]string{client.name}, "in a loop"})
			continue
		}
		for _, runner := range pieces {
			runs := runner.name == client.name && fetcher.MatchString(code) ||
				runner.name != client.name && client.isFile() && mentions(runner.text, client.name)
			if !runs {
				continue
			}
			if by, how := repeater(runner, pieces); how != "" {
				found = append(found, polling{[]string{client.name, runner.name, by}, how})
				break
			}
		}
	}
	return found
}

func codeOf(text string) string {
	var code strings.Builder
	for _, line := range codeLines(text) {
		code.WriteString(line + "\n")
	}
	return code.String()
}

// asksInLoop follows the address through constants and functions.
func asksInLoop(code string) bool {
	var aliases []*regexp.Regexp
	alias := func(name string) { aliases = append(aliases, regexp.MustCompile(`\b`+regexp.QuoteMeta(name)+`\b`)) }
	depth, function := 0, ""
	for line := range strings.Lines(code) {
		if start := functionStart.FindStringSubmatch(line); start != nil {
			function = start[1] + start[2]
		}
		looping := depth > 0 || manyRetries.MatchString(line)
		for _, word := range loopWord.FindAllStringSubmatch(line, -1) {
			switch word[1] {
			case "done":
				depth = max(depth-1, 0)
			case "watch":
				looping = true
			default:
				depth, looping = depth+1, true
			}
		}
		if metadataAddress.MatchString(line) || slices.ContainsFunc(aliases, func(a *regexp.Regexp) bool { return a.MatchString(line) }) {
			constant := constantLine.FindStringSubmatch(line)
			switch {
			case looping:
				return true
			case len(aliases) >= 16: // more than any script needs, and it bounds the work
			case constant != nil && !strings.ContainsAny(line, "(`") && !strings.HasPrefix(line, "Exec"):
				alias(constant[1])
			case function != "":
				alias(function)
			}
		}
		if strings.HasSuffix(strings.TrimSpace(line), "}") && !strings.Contains(line, "${") {
			function = ""
		}
	}
	return false
}

// repeater says what runs a unit or a crontab again and again, and how.
func repeater(runner nodeFile, pieces []nodeFile) (by, how string) {
	if strings.HasPrefix(runner.name, "/etc/cron") {
		for _, line := range codeLines(runner.text) {
			if cronOften.MatchString(line) {
				return runner.name, "from cron every few minutes"
			}
		}
	}
	service := path.Base(runner.name)
	if !runner.isFile() {
		service = runner.part.Name
	}
	restart := unitValue(runner.text, "Restart")
	if pause := unitValue(runner.text, "RestartSec"); restart != "" && restart != "no" && (pause == "" || isShort(pause)) {
		return runner.name, "each time " + service + " restarts"
	}
	for _, timer := range pieces {
		stem, isTimer := strings.CutSuffix(path.Base(timer.name), ".timer")
		if isTimer && cmp.Or(unitValue(timer.text, "Unit"), stem+".service") == service &&
			(isShort(unitValue(timer.text, "OnUnitActiveSec")) || isShort(unitValue(timer.text, "OnUnitInactiveSec")) ||
				everyMinutes.MatchString(unitValue(timer.text, "OnCalendar"))) {
			return timer.name, "on the short timer " + path.Base(timer.name)
		}
	}
	return "", ""
}

// unitValue returns the last value of a key in a unit.
func unitValue(text, key string) string {
	value := ""
	for _, line := range codeLines(text) {
		if name, rest, ok := strings.Cut(line, "="); ok && strings.TrimSpace(name) == key {
			value = strings.TrimSpace(rest)
		}
	}
	return value
}

var spanUnits = strings.NewReplacer(" ", "", "seconds", "s", "second", "s", "sec", "s", "minutes", "m", "minute", "m", "min", "m")

// isShort reads one of systemd's time spans. Those in units that it does not know are long.
func isShort(span string) bool {
	if span = spanUnits.Replace(span); span != "" && strings.Trim(span, "0123456789.") == "" {
		span += "s"
	}
	interval, err := time.ParseDuration(span)
	return err == nil && interval < shortInterval
}
