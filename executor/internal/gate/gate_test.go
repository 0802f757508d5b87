//go:build unix

package gate

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/poolform/poolform/cluster"
)

func write(t *testing.T, name, text string, mode os.FileMode) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), mode); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyALineThatIsSureToFailIsRefused(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	t.Setenv("GATES", dir)
	write(t, "healthy", "#!/bin/sh\n", 0o755)
	write(t, "my gate", "#!/bin/sh\n", 0o755)
	write(t, "from-windows", "#!/usr/bin/env sh\r\ntrue\r\n", 0o755)
	write(t, "foreign", "#!/opt/no-such-shell -e\n", 0o755)
	write(t, "plain.sh", "true\n", 0o644)
	for line, says := range map[string]string{
		"./missing $POOLFORM_NODES":           "./missing",
		"no-such-program --flag":              "no-such-program",
		"LEVEL=1 ./missing":                   "./missing",
		"~/missing":                           dir + "/missing",
		`"$GATES/missing"`:                    dir + "/missing",
		"sleep 1 && ./missing":                "./missing",
		"./healthy | no-such-program":         "no-such-program",
		"sh missing.sh":                       "missing.sh",
		"./plain.sh":                          "permission denied",
		"./from-windows":                      "Windows line ends",
		"./foreign":                           "/opt/no-such-shell",
		"echo 'unclosed":                      "not a valid shell command",
		"./healthy $POOLFORM_NODES":           "",
		`"./my gate"`:                         "",
		"sh plain.sh":                         "",
		"sh -c true":                          "",
		"false":                               "",
		`[ "$POOLFORM_WAVE" = 1 ]`:            "",
		"exit 3":                              "",
		"cd elsewhere && ./there":             "",
		"PATH=/opt/bin check":                 "",
		"export PATH=/opt/bin; check":         "",
		"./gate-$POOLFORM_POOL":               "",
		"$(touch ran) --flag":                 "",
		"cp healthy made && ./made":           "",
		"no-such-program || ./healthy":        "",
		"f() { true; }; f":                    "",
		"for n in a b; do ./healthy $n; done": "",
	} {
		if err := Check(line); (err == nil) != (says == "") || err != nil && !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", line, err, says)
		}
	}
	if _, err := os.Stat("ran"); err == nil {
		t.Error("checking a line ran part of it")
	}
}

func TestACommandThatIsEndedTakesItsChildrenAlong(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := syscall.Mkfifo("pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, end := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := Command{Line: "sleep 600 >pipe & wait"}.Run(ctx, Wave{})
		ended <- err
	}()
	pipe, err := os.Open("pipe") // returns once the child has its end
	if err != nil {
		t.Fatal(err)
	}
	if end(); <-ended == nil {
		t.Error("a command that was ended passed")
	}
	// The pipe ends only when the child has gone.
	if n, err := pipe.Read(make([]byte, 1)); n != 0 || err == nil {
		t.Errorf("read %d bytes, %v", n, err)
	}
}

func TestTheCommandsKubeconfigHasTheRunsContextAndNoCopyOfItsCredentials(t *testing.T) {
	t.Chdir(t.TempDir())
	path, _ := filepath.Abs("config")
	write(t, path, `{"apiVersion":"v1","kind":"Config","current-context":"staging","users":[{"name":"u","user":{"token":"s3cret"}}],
		"clusters":[{"name":"s","cluster":{"server":"https://127.0.0.1:1"}},{"name":"p","cluster":{"server":"https://127.0.0.1:2"}}],
		"contexts":[{"name":"staging","context":{"cluster":"s","user":"u"}},{"name":"prod","context":{"cluster":"p","user":"u"}}]}`, 0o600)
	t.Setenv("KUBECONFIG", "/another/file")
	for name, server := range map[string]string{"prod": "https://127.0.0.1:2", "staging": "https://127.0.0.1:1"} {
		command := Command{Line: `cp "${KUBECONFIG%%:*}" first; echo "$POOLFORM_CONTEXT"; echo "$KUBECONFIG"`, Kubeconfig: cluster.Kubeconfig{Files: []string{path}, Context: name}}
		output, err := command.Run(t.Context(), Wave{})
		if err != nil || len(output) != 2 || output[0] != name {
			t.Fatalf("%s: %q, %v", name, output, err)
		}
		files := filepath.SplitList(output[1])
		if first, _ := os.ReadFile("first"); files[0] != path && strings.Contains(string(first), "s3cret") {
			t.Errorf("%s: the token was copied", name)
		}
		if _, err := os.Stat(files[0]); (err == nil) != (files[0] == path) {
			t.Errorf("%s: %s is left behind, or was removed: %v", name, files[0], err)
		}
		rules := &clientcmd.ClientConfigLoadingRules{Precedence: append([]string{"first"}, files[1:]...)}
		config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
		if err != nil || config.Host != server {
			t.Errorf("%s leads to %v (%v)", name, config, err)
		}
	}
}
