package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	apiServerProgram = "kube-apiserver"
	etcdProgram      = "etcd"
)

// findServers returns the folder that holds kube-apiserver and etcd.
func findServers() (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if !holdsServers(dir) {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS is %s, which lacks kube-apiserver or etcd: correct it, or unset it and run `make tools`", dir)
		}
		return filepath.Abs(dir)
	}
	for _, tools := range toolFolders() {
		if dir := filepath.Join(tools, "bin"); holdsServers(dir) {
			return dir, nil
		}
	}
	return "", errors.New("the sandbox needs kube-apiserver and etcd: run `make tools` in the repository, or set KUBEBUILDER_ASSETS to a folder that holds both")
}

func holdsServers(dir string) bool {
	return exists(filepath.Join(dir, apiServerProgram)) && exists(filepath.Join(dir, etcdProgram))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// toolFolders lists the .tools folders at or above the executable, then those at
// or above the working folder. It stops at a go.mod, and skips a .tools with none
// beside it, so that programs are never taken from a shared folder such as /tmp.
func toolFolders() []string {
	var starts, found []string
	if executable, err := os.Executable(); err == nil {
		starts = append(starts, filepath.Dir(executable))
	}
	if working, err := os.Getwd(); err == nil {
		starts = append(starts, working)
	}
	for _, dir := range starts {
		for !exists(filepath.Join(dir, "go.mod")) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
		if tools := filepath.Join(dir, ".tools"); exists(tools) && exists(filepath.Join(dir, "go.mod")) {
			found = append(found, tools)
		}
	}
	return found
}

// findOpenShiftCRDs returns a folder with the CRDs of github.com/openshift/api:
// the copy that `make tools` made, or else the module itself.
func findOpenShiftCRDs() (string, error) {
	for _, tools := range toolFolders() {
		if dir := filepath.Join(tools, "crds"); exists(dir) {
			return dir, nil
		}
	}
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/openshift/api").Output()
	if dir := strings.TrimSpace(string(out)); err == nil && dir != "" {
		return dir, nil
	}
	return "", errors.New("the sandbox needs the CRDs of github.com/openshift/api: run `make tools` in the repository")
}

// killWithParent writes a script that becomes the program, and has it killed if this
// process dies. envtest gives the servers a process group of their own, so a test
// that panics or times out would otherwise leave them running.
func killWithParent(workDir, program string) (string, error) {
	quote := func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	script := fmt.Sprintf(`#!/bin/sh
(
	while sleep 2 && kill -0 $$; do
		kill -0 %d || { kill -9 $$; rm -rf %s; break; }
	done
) </dev/null >/dev/null 2>&1 &
exec %s "$@"
`, os.Getpid(), quote(workDir), quote(program))
	path := filepath.Join(workDir, filepath.Base(program)+".sh")
	return path, os.WriteFile(path, []byte(script), 0o700)
}
