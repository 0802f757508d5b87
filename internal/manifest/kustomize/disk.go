package kustomize

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/poolform/poolform/internal/confine"
	"github.com/poolform/poolform/internal/manifest/decode"
)

// The limits of one build. A base counts each time that it is included.
const (
	maxFileSize  = 64 << 20
	maxTotalSize = 1 << 30
	maxReads     = 20_000
)

var errRemote = decode.Error{
	Problem: "a remote resource is refused, because poolform fetches nothing",
	Fix:     "Copy it into the repository, as `kustomize localize` does, or run `kustomize build DIR | poolform plan -f -`.",
}

// remote matches all that kustomize takes for a URL or a Git repository. Upstream: NewRepoSpecFromURL.
var remote = regexp.MustCompile(`(?i)^(git::|[a-z]+://|github\.com[/:]|[a-z0-9-]+@)`)

// IsRemote reports whether kustomize would fetch a resource.
func IsRemote(entry string) bool { return remote.MatchString(entry) }

// IsPolicyGenerator reports whether a kind is a kustomize plugin that makes ACM policies.
func IsPolicyGenerator(group, kind string) bool {
	return group == "policy.open-cluster-management.io" && kind == "PolicyGenerator" || group == "ran.openshift.io" && kind == "PolicyGenTemplate"
}

// guardedDisk is the file system that kustomize sees. It checks each file as it is read, and records it.
type guardedDisk struct {
	filesys.FileSystem
	Result
	root confine.Root

	reads, size int
	last        string // the file that was read last
	refusal     *Error
	// keepsOrigins is set if the top kustomization itself asks for the annotation with each object's origin.
	keepsOrigins bool
}

func (d *guardedDisk) refuse(file string, err error) error {
	d.refusal = cmp.Or(d.refusal, &Error{file, err})
	return d.refusal
}

// CleanedAbs is how kustomize looks at each path before it reads it.
func (d *guardedDisk) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if err := d.root.Check(path); err != nil {
		return "", "", d.refuse(path, err)
	}
	return d.FileSystem.CleanedAbs(path)
}

// ReadFile returns a file, or a kustomization as it is to be built.
func (d *guardedDisk) ReadFile(path string) ([]byte, error) {
	data, err := d.read(path)
	if err != nil || !IsFile(path) {
		return data, err
	}
	var k types.Kustomization
	if err := k.Unmarshal(data); err != nil {
		return data, nil //nolint:nilerr // kustomize reads it in the same way, and reports this better
	}
	for _, entry := range slices.Concat(k.Resources, k.Bases, k.Components, k.Generators, k.Transformers, k.Validators) { //nolint:staticcheck // bases still work
		if IsRemote(entry) {
			fault := errRemote
			fault.Line = 1 + bytes.Count(data[:max(bytes.Index(data, []byte(entry)), 0)], []byte("\n"))
			return nil, d.refuse(path, &fault)
		}
	}
	if len(k.HelmCharts)+len(k.HelmChartInflationGenerator) > 0 {
		return nil, d.refuse(path, &decode.Error{Problem: "poolform does not run Helm", Fix: "Run `kustomize build --enable-helm DIR | poolform plan -f -`."})
	}
	if len(d.Kustomizations) == 0 {
		d.keepsOrigins = slices.Contains(k.BuildMetadata, types.OriginAnnotations)
	}
	d.Kustomizations = append(d.Kustomizations, path)
	k.Generators = slices.DeleteFunc(k.Generators, func(entry string) bool { return d.setAside(filepath.Join(filepath.Dir(path), entry)) })
	if d.last = path; !slices.Contains(k.BuildMetadata, types.OriginAnnotations) {
		k.BuildMetadata = append(k.BuildMetadata, types.OriginAnnotations)
	}
	return json.Marshal(k)
}

func (d *guardedDisk) read(path string) ([]byte, error) {
	if err := d.root.Check(path); err != nil {
		return nil, d.refuse(path, err)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if d.reads, d.size = d.reads+1, d.size+int(info.Size()); d.reads > maxReads || d.size > maxTotalSize || info.Size() > maxFileSize {
		return nil, d.refuse(path, &decode.Error{
			Problem: fmt.Sprintf("the kustomization reads more than %d files, %d MiB in all or %d MiB in one file", maxReads, maxTotalSize>>20, maxFileSize>>20),
			Fix:     "Build a smaller part of it.",
		})
	}
	if !info.Mode().IsRegular() { // opening a pipe could wait for ever
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if text, err := decode.Text(data); err == nil {
		if err := decode.CheckAliases(text); err != nil {
			return nil, d.refuse(path, err)
		}
	}
	d.Files[path], d.last = data, path
	return data, nil
}

// setAside reports whether a generator's file holds only policy generators, and records it if so.
func (d *guardedDisk) setAside(path string) bool {
	data, err := d.read(path)
	if err == nil {
		data, err = decode.Text(data)
	}
	dump, _ := decode.Scan(data) // kustomize reports a file that cannot be read
	if err != nil || len(dump.Items) == 0 || slices.ContainsFunc(dump.Items, func(item decode.Item) bool { return !IsPolicyGenerator(item.Group(), item.Kind) }) {
		return false
	}
	d.Generators = append(d.Generators, path)
	return true
}

// longestMessage bounds kustomize's own message, which can quote a whole object.
const longestMessage = 1000

// outerLevels matches what kustomize puts before its message for each level of bases.
var outerLevels = regexp.MustCompile(`must resolve to a file': (recursed accumulation of path '[^']*': )?`)

// notAFolder matches the message for a bad resource file, which kustomize has then also tried as a folder.
var notAFolder = regexp.MustCompile(`(?s)accumulation err='accumulating resources from (.*)': must build at directory: '.*': file is not directory$`)

// explain gives a failure its file. If the last file does not parse, that is the cause, and it has a line.
func (d *guardedDisk) explain(failure error) *Error {
	if ext := filepath.Ext(d.last); IsFile(d.last) || ext == ".yaml" || ext == ".yml" || ext == ".json" {
		text, err := decode.Text(d.Files[d.last])
		var documents []decode.Document
		if err == nil {
			documents, err = decode.Split(text)
		}
		for i := 0; i < len(documents) && err == nil; i++ {
			_, err = documents[i].JSON()
		}
		if err != nil {
			return &Error{d.last, err}
		}
	}
	message := failure.Error()
	if levels := outerLevels.FindAllStringIndex(message, -1); levels != nil {
		message = message[levels[len(levels)-1][1]:]
	}
	if cause := notAFolder.FindStringSubmatch(message); cause != nil {
		message = cause[1]
	}
	if len(message) > longestMessage {
		message = strings.ToValidUTF8(message[:longestMessage], "") + " (cut)"
	}
	fix := message
	if strings.Contains(message, "external plugins disabled") {
		fix = "It uses a plugin, which poolform does not run. Run `kustomize build --enable-alpha-plugins DIR | poolform plan -f -`."
	}
	file := d.last
	if len(d.Kustomizations) > 0 {
		file = d.Kustomizations[0]
	}
	return &Error{file, &decode.Error{Problem: "kustomize cannot build this", Fix: fix}}
}
