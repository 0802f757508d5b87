// Package gate runs the user's gate command. [Check] looks at it before a run
// writes anything, and [Command.Run] runs it after a wave.
package gate

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/poolform/poolform/cluster"
)

// Command is a line for the system's shell, and the cluster that it is to talk to.
type Command struct {
	Line string
	// Cluster is the cluster's name in a fleet. Outside a fleet it is empty, and the command inherits $POOLFORM_CLUSTER.
	Cluster    string
	Kubeconfig cluster.Kubeconfig
}

// Wave is what the command is asked about. It reaches the command through the environment alone.
type Wave struct {
	Pool     string
	Number   int
	Nodes    []string
	Rendered string
}

// shownLines is how much of a failed command's output is kept.
const shownLines = 12

// Run runs the command, and returns the last lines of its output. If ctx ends first, the command is ended with all of its children.
func (c Command) Run(ctx context.Context, wave Wave) (output []string, err error) {
	kubeconfig, cleanUp, err := c.kubeconfig()
	if err != nil {
		return nil, fmt.Errorf("choosing the context %s for it: %w", c.Kubeconfig.Context, err)
	}
	defer cleanUp()
	command := shell(ctx, c.Line)
	command.Env = append(os.Environ(),
		"POOLFORM_POOL="+wave.Pool, "POOLFORM_NODES="+strings.Join(wave.Nodes, " "), "POOLFORM_WAVE="+strconv.Itoa(wave.Number),
		"POOLFORM_RENDERED_CONFIG="+wave.Rendered, "POOLFORM_CONTEXT="+c.Kubeconfig.Context)
	if c.Cluster != "" {
		command.Env = append(command.Env, "POOLFORM_CLUSTER="+c.Cluster)
	}
	if kubeconfig != "" {
		command.Env = append(command.Env, clientcmd.RecommendedConfigPathEnvVar+"="+kubeconfig)
	}
	var last tail
	command.Stdout, command.Stderr, command.WaitDelay = &last, &last, 2*time.Second
	if err = command.Run(); command.ProcessState != nil && command.ProcessState.Success() {
		err = nil // also if it left a child that holds its output open
	}
	if text := string(bytes.TrimSpace(last)); text != "" {
		output = strings.Split(text, "\n")
	}
	return output[max(0, len(output)-shownLines):], err
}

// kubeconfig returns a value for $KUBECONFIG under which kubectl and oc use the run's context.
// If that is not the files' current context, a file that only chooses it goes in front of them, so that no credentials are copied.
func (c Command) kubeconfig() (value string, cleanUp func(), err error) {
	files := strings.Join(c.Kubeconfig.Files, string(filepath.ListSeparator))
	if files == "" {
		return "", func() {}, nil
	}
	rules := clientcmd.ClientConfigLoadingRules{Precedence: c.Kubeconfig.Files}
	if merged, err := rules.Load(); err == nil && merged.CurrentContext == c.Kubeconfig.Context {
		return files, func() {}, nil
	}
	dir, err := os.MkdirTemp("", "poolform-gate-")
	if err != nil {
		return "", nil, err
	}
	cleanUp = func() { _ = os.RemoveAll(dir) } // it holds only a context's name
	path := filepath.Join(dir, "kubeconfig")
	if err := clientcmd.WriteToFile(clientcmdapi.Config{CurrentContext: c.Kubeconfig.Context}, path); err != nil {
		cleanUp()
		return "", nil, err
	}
	return path + string(filepath.ListSeparator) + files, cleanUp, nil
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const most = 8 << 10
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-most):]
	return len(p), nil
}

func runnable(program string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("the gate command cannot be run, so nothing was written: %w", err)
	}
	return nil
}
