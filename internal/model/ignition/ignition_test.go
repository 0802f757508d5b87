package ignition_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/poolform/poolform/internal/model/ignition"
)

func encoded(t interface{ Fatal(...any) }, config ignition.Config) string {
	raw, err := ignition.Encode(config)
	if err != nil {
		t.Fatal(err)
	}
	return string(raw)
}

func TestConfigsAreLiftedToTheReleasesVersion(t *testing.T) {
	for name, test := range map[string]struct {
		highest     ignition.Version
		input, want string
	}{
		"nothing":              {ignition.V35, `null`, `{"ignition":{"version":"3.5.0"}}`},
		"unknown keys vanish":  {ignition.V34, `{"ignition":{"version":"3.1.0"},"storag":{}}`, `{"ignition":{"version":"3.4.0"}}`},
		"special bits are cut": {ignition.V35, `{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/a","mode":644}]}}`, `{"ignition":{"version":"3.5.0"},"storage":{"files":[{"path":"/a","mode":132}]}}`},
		"but not from 3.4":     {ignition.V35, `{"ignition":{"version":"3.4.0"},"storage":{"files":[{"path":"/a","mode":644}]}}`, `{"ignition":{"version":"3.5.0"},"storage":{"files":[{"path":"/a","mode":644}]}}`},
	} {
		config, err := ignition.Parse([]byte(test.input), test.highest)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := encoded(t, config); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestParseAgreesWithTheLibraryInEveryVersion(t *testing.T) {
	const everything = `"config":{"merge":[{"source":"https://example.com/a","httpHeaders":[{"name":"a","value":"b"}]}]},
		"security":{"tls":{"certificateAuthorities":[{"source":"data:,ca"}]}},"proxy":{"httpProxy":"http://example.com"}},
		"kernelArguments":{"shouldExist":["a"]},
		"passwd":{"users":[{"name":"core","sshAuthorizedKeys":[],"shouldExist":true,"passwordHash":""}],"groups":[{"name":"g"}]},
		"systemd":{"units":[{"name":"a.service","contents":"","enabled":false,"dropins":[{"name":"a.conf"}]}]},
		"storage":{"files":[{"path":"/a","mode":0,"user":{"id":0},"contents":{"source":"data:,","compression":"","verification":{}}}],
			"links":[{"path":"/l","target":"/a","hard":false}],"directories":[{"path":"/d","mode":493}],
			"disks":[{"device":"/dev/a","partitions":[{"label":"p","sizeMiB":0,"resize":true}]}],
			"raid":[{"name":"r","level":"raid1","devices":["/dev/b"]}],
			"luks":[{"name":"k","device":"/dev/c","discard":true,"clevis":{"tang":[{"url":"https://example.com","thumbprint":"t"}]}}],
			"filesystems":[{"device":"/dev/d","format":"xfs","mountOptions":["ro"]}]}}`
	for _, version := range []string{"3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0", "3.5.0"} {
		raw := []byte(`{"ignition":{"version":"` + version + `",` + everything)
		want, _, wantErr := v3_5.ParseCompatibleVersion(raw)
		got, err := ignition.Parse(raw, ignition.V35)
		if err := errors.Join(wantErr, err); err != nil {
			t.Fatalf("%s: %v", version, err)
		}
		if diff := cmp.Diff(encoded(t, want), encoded(t, got)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", version, diff)
		}
	}
}

func TestVersionTwoKeepsTheLastOfEachEntryInReverseOrder(t *testing.T) {
	config, err := ignition.Parse([]byte(`{"ignition":{"version":"2.2.0"},
		"storage":{"files":[
			{"filesystem":"root","path":"/a","mode":420,"contents":{"source":"data:,first"}},
			{"filesystem":"root","path":"/a","mode":420,"contents":{"source":"data:,last"}},
			{"filesystem":"root","path":"/b","mode":420,"contents":{"source":"data:,b"}}]},
		"systemd":{"units":[
			{"name":"x.service","dropins":[{"name":"1.conf","contents":"[Unit]\n"},{"name":"2.conf","contents":"[Unit]\n"}]},
			{"name":"x.service","dropins":[{"name":"2.conf","contents":"[Service]\n"}]}]},
		"passwd":{"users":[{"name":"core","sshAuthorizedKeys":["a","b"]},{"name":"core","sshAuthorizedKeys":["b","c"]}]}}`), ignition.V35)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, file := range config.Storage.Files {
		got = append(got, file.Path+" "+*file.Contents.Source)
	}
	for _, dropin := range config.Systemd.Units[0].Dropins {
		got = append(got, dropin.Name+" "+*dropin.Contents)
	}
	for _, key := range config.Passwd.Users[0].SSHAuthorizedKeys {
		got = append(got, string(key))
	}
	want := []string{"/b data:,b", "/a data:,last", "2.conf [Service]\n", "1.conf [Unit]\n", "b", "c", "a"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestBadConfigsAreRefusedWithTheCause(t *testing.T) {
	for input, want := range map[string]string{
		`{}`:                                "version",
		`{"ignition":{"version":"3.5.0"}}`:  "reads Ignition 2.2 and 3.0 to 3.4.0",
		`{"ignition":{"version":"3.10.0"}}`: "reads Ignition 2.2 and 3.0 to 3.4.0",
		`{"ignition":{"version":"2.3.0"}}`:  "reads Ignition 2.2 and 3.0 to 3.4.0",
		`{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"a"}]}}`:                                 "path not absolute",
		`{"ignition":{"version":"3.2.0"},"storage":{"files":[{"path":"/a"},{"path":"/a"}]}}`:                  "duplicate",
		`{"ignition":{"version":"2.2.0"},"passwd":{"users":[{"name":"root"}]}}`:                               `"root" is not supported`,
		`{"ignition":{"version":"2.2.0"},"storage":{"files":[{"filesystem":"root","path":"/a","mode":644}]}}`: "cannot exceed 0777",
	} {
		if _, err := ignition.Parse([]byte(input), ignition.V34); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", input, err, want)
		}
	}
}

func TestContentsAreDecodedOrRefused(t *testing.T) {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	if _, err := writer.Write([]byte("text")); errors.Join(err, writer.Close()) != nil {
		t.Fatal("cannot compress")
	}
	for _, test := range []struct{ source, compression, want string }{
		{"data:,te%78t", "", "text"},
		{ignition.DataURL(zipped.Bytes()), "gzip", "text"},
		{"data:,text", "gzip", "do not decompress"},
		{"https://example.com/a", "", "not a data: URL"},
		{"data:;base64,secret!", "", "cannot be decoded"},
	} {
		var file ignition.File
		file.Contents = types.Resource{Source: &test.source, Compression: &test.compression}
		contents, err := ignition.Contents(file)
		if err != nil {
			contents = []byte(err.Error())
		}
		if !strings.Contains(string(contents), test.want) || strings.Contains(string(contents), "secret") {
			t.Errorf("%s: got %q, want %q", test.source, contents, test.want)
		}
	}
}

func TestMergeEqualsFoldingWithIgnitionsOwn(t *testing.T) {
	word := rapid.SampledFrom([]string{"a", "b", "c", "d"})
	names := rapid.SliceOfNDistinct(word, 0, 4, rapid.ID)
	config := rapid.Custom(func(t *rapid.T) ignition.Config {
		var c ignition.Config
		for _, name := range names.Draw(t, "paths") {
			node := types.Node{Path: "/" + name}
			switch rapid.IntRange(0, 5).Draw(t, "sort") {
			case 0:
				c.Storage.Links = append(c.Storage.Links, types.Link{Node: node})
			case 1:
				c.Storage.Directories = append(c.Storage.Directories, types.Directory{Node: node})
			default:
				file := ignition.File{Node: node}
				file.Mode, file.Contents.Source = rapid.Ptr(rapid.IntRange(0, 7), true).Draw(t, "mode"), rapid.Ptr(word, true).Draw(t, "source")
				c.Storage.Files = append(c.Storage.Files, file)
			}
		}
		for _, name := range names.Draw(t, "units") {
			unit := ignition.Unit{Name: name, Enabled: rapid.Ptr(rapid.Bool(), true).Draw(t, "enabled")}
			for _, dropin := range names.Draw(t, "drop-ins") {
				unit.Dropins = append(unit.Dropins, types.Dropin{Name: dropin, Contents: rapid.Ptr(word, true).Draw(t, "contents")})
			}
			c.Systemd.Units = append(c.Systemd.Units, unit)
		}
		return c
	})
	for seed := range 300 {
		configs := rapid.SliceOfN(config, 1, 6).Example(seed)
		want := configs[0]
		for _, child := range configs[1:] {
			want = v3_5.Merge(want, child)
		}
		if diff := cmp.Diff(encoded(t, want), encoded(t, ignition.Merge(configs))); diff != "" {
			t.Fatalf("seed %d (-want +got):\n%s", seed, diff)
		}
	}
}
