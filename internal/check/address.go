package check

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/plan"
)

// addressMalformed finds IPv6 addresses that the change joins to a port, or puts
// in a URL, without brackets.
func addressMalformed(v *view) []plan.Finding {
	var findings []plan.Finding
	for _, added := range v.additions {
		if strings.Contains(added.name, "haproxy") { // its syntax is address:port, with no brackets
			continue
		}
		if found := newMalformed(added.old, added.text); found != nil {
			findings = append(findings, added.finding(found.finding(fmt.Sprintf("Line %d of %s", found.line, added.name), v.isSecret(added.name, added.text) || v.isPrivate(added))))
		}
	}
	for _, change := range v.Plan.Changes {
		if !v.written(change.Ref) || kube.Secrets.Is(change.Ref) {
			continue
		}
		text := settingsText(v.After.Get(change.Ref))
		if found := newMalformed(settingsText(v.Before.Get(change.Ref)), text); found != nil {
			finding := found.finding(change.Ref.String(), v.isSecret("", text))
			finding.Source = v.source(change.Ref, plan.Part{})
			findings = append(findings, finding)
		}
	}
	return findings
}

// settingsText gives the strings of an object's spec, each after its key. Files and units are left to the additions.
func settingsText(o *kube.Object) string {
	if o == nil {
		return ""
	}
	if mc := kube.MachineConfigs.Of(o); mc != nil {
		return strings.Join(append([]string{mc.Spec.OSImageURL}, mc.Spec.KernelArguments...), "\n")
	}
	var text strings.Builder
	var walk func(key string, value any)
	walk = func(key string, value any) {
		switch value := value.(type) {
		case string:
			fmt.Fprintf(&text, "%s=%s\n", key, value)
		case []any:
			for _, item := range value {
				walk(key, item)
			}
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(value)) {
				walk(name, value[name])
			}
		}
	}
	var decoded struct{ Spec any }
	if json.Unmarshal(o.JSON, &decoded) == nil {
		walk("", decoded.Spec)
	}
	return text.String()
}

// malformed is an address that needs brackets.
type malformed struct {
	line      int
	text, fix string
}

func (m *malformed) finding(where string, secret bool) plan.Finding {
	finding := plan.Finding{
		Code: plan.CodeAddressMalformed, Severity: plan.Error,
		Summary: where + " has an IPv6 address without brackets",
		Detail:  "Programs cannot tell the address from the port, and fail with errors such as \"too many colons in address\".",
		Fix:     "Put the address in brackets. In HCL, hostport(host, port) does so where it is needed.",
	}
	if !secret {
		finding.Summary += ": " + m.text
		finding.Fix = "Write " + m.fix + ". In HCL, hostport(host, port) adds the brackets where they are needed."
	}
	return finding
}

var (
	addressLike = regexp.MustCompile(`[0-9A-Fa-f.]*:[0-9A-Fa-f.]*:[0-9A-Fa-f:.]+`)
	urlStart    = regexp.MustCompile(`[A-Za-z]://([^/\s]*@)?$`)
	endpointKey = regexp.MustCompile(`(?i)(endpoint|[^e]server|^server|url|proxy|listen|target|upstream|host_?port|broker)s?["']?\s*[=: ]\s*["']?$`)
	// portKey is an endpointKey whose value is hardly ever a host alone.
	portKey = regexp.MustCompile(`(?i)(endpoint|url|proxy|host_?port|broker)s?["']?\s*[=: ]\s*["']?$`)
	// wellKnownPorts tell an endpoint from an address that ends in digits.
	wellKnownPorts = []string{
		"443", "514", "2379", "2380", "3000", "3100", "3128", "4317", "4318", "5000", "5432", "6379", "6443",
		"8000", "8080", "8081", "8443", "9000", "9090", "9092", "9100", "9200", "9443",
	}
)

// newMalformed returns the first such address in text that old does not have.
func newMalformed(old, text string) *malformed {
	for number, line := range codeLines(text) {
		if strings.Count(line, ":") < 2 {
			continue
		}
		for _, at := range addressLike.FindAllStringIndex(line, -1) {
			before, token, after := line[max(0, at[0]-200):at[0]], strings.TrimRight(line[at[0]:at[1]], "."), line[at[1]:]
			// In "server:fd00::1:80" the match starts inside the key.
			if key, rest, _ := strings.Cut(token, ":"); endsInWord(before) && !strings.HasPrefix(rest, ":") {
				before, token = before+key+":", rest
			}
			if endsInWord(before) || strings.HasSuffix(before, "[") || after != "" && isWordByte(after[0]) || strings.Contains(old, token) {
				continue
			}
			if fix := bracketed(before, token); fix != "" {
				return &malformed{line: number, text: token, fix: fix}
			}
		}
	}
	return nil
}

// bracketed returns the right spelling of token, or nothing if it is right or no address.
func bracketed(before, token string) string {
	cut := strings.LastIndexByte(token, ':')
	if cut < 0 {
		return ""
	}
	host, port := token[:cut], token[cut+1:]
	_, err := strconv.ParseUint(port, 10, 16)
	hasPort := err == nil && isIPv6(host)
	inURL := urlStart.MatchString(before)
	switch {
	case hasPort && inURL, hasPort && !isIPv6(token) && host != "::",
		hasPort && len(port) == 4 && port[0] != '0' && portKey.MatchString(before),
		hasPort && slices.Contains(wellKnownPorts, port) && endpointKey.MatchString(before):
		return net.JoinHostPort(host, port)
	case inURL && isIPv6(token):
		return "[" + token + "]"
	}
	return ""
}

func isIPv6(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is6()
}

func endsInWord(text string) bool { return text != "" && isWordByte(text[len(text)-1]) }

func isWordByte(b byte) bool {
	return b == '_' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}
