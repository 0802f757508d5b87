// Command poolform-sandbox serves a snapshot from a real API server, with
// stand-ins for the operators and the nodes, so that an apply can be tried on it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/atomicwriter"
	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/cluster"
	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/sandbox"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newApp(os.Stdout, os.Stderr).RunContext(ctx, os.Args)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "poolform-sandbox:", err)
		os.Exit(1)
	}
}

func newApp(stdout, stderr io.Writer) *cli.App {
	var help strings.Builder
	help.WriteString("Writes FILE once the cluster is ready, and runs until it is interrupted.\n\nFaults:")
	for _, fault := range sandbox.Faults() {
		name := string(fault.Name)
		if fault.PerNode {
			name += "[=NODE]"
		}
		fmt.Fprintf(&help, "\n  %-22s %s", name, fault.Help)
	}
	return &cli.App{
		Name:        "poolform-sandbox",
		Usage:       "a real API server with stand-in operators, to try poolform apply on",
		UsageText:   "poolform-sandbox --snapshot PATH --kubeconfig FILE [--reboot-time 1s] [--fault NAME]...",
		Description: help.String(),
		Writer:      stdout, ErrWriter: stderr, HideHelpCommand: true, DisableSliceFlagSeparator: true,
		OnUsageError: func(_ *cli.Context, err error, _ bool) error { return fmt.Errorf("%w; see --help", err) },
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "snapshot", Usage: "load the cluster from `PATH`, as poolform's --snapshot reads it"},
			&cli.StringFlag{Name: "kubeconfig", Usage: "write the administrator's kubeconfig to `FILE`, and remove it at the end"},
			&cli.DurationFlag{Name: "reboot-time", Value: time.Second, Usage: "how long a node is down"},
			&cli.DurationFlag{Name: "lag", Value: sandbox.DefaultLag, Usage: "how long the controllers wait; the real ones wait 5s"},
			&cli.StringSliceFlag{Name: "fault", Usage: "switch on the fault `NAME`"},
			&cli.StringSliceFlag{Name: "crd", Usage: "serve the CRDs in `FILE` in place of the sandbox's own"},
			&cli.BoolFlag{Name: "without-nfd", Usage: "serve none of Node Feature Discovery's kinds"},
			&cli.BoolFlag{Name: "new-id", Usage: "give the cluster a new ID, so that several sandboxes from one snapshot make a fleet"},
			&cli.BoolFlag{Name: "quiet", Usage: "do not log what the stand-ins do"},
		},
		Action: run,
	}
}

func run(c *cli.Context) (err error) {
	behaviour, err := behaviourOf(c)
	if err != nil {
		return err
	}
	kubeconfig := c.String("kubeconfig")
	if err := checkReplaceable(kubeconfig); err != nil {
		return err
	}
	state, err := cluster.ReadSnapshot(c.String("snapshot"))
	if err != nil {
		return err
	}
	if c.Bool("new-id") {
		sandbox.NewClusterID(state)
	}
	options := sandbox.Options{CRDs: c.StringSlice("crd")}
	if c.Bool("without-nfd") {
		options.Without = sandbox.DiscoveryKinds()
	}
	if !c.Bool("quiet") {
		options.Log = c.App.ErrWriter
	}
	sb, err := sandbox.Start(options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sb.Stop()) }()
	if err := sb.Load(c.Context, state, behaviour); err != nil {
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	if err := atomicwriter.WriteFile(kubeconfig, append([]byte(kubeconfigHeader), sb.Kubeconfig()...), 0o600); err != nil {
		return err
	}
	defer func() { _ = os.Remove(kubeconfig) }() // it is of no use now, and harmless if it stays
	fmt.Fprintf(c.App.ErrWriter, "The sandbox is ready, with %d nodes. In another terminal:\n  export KUBECONFIG=%s\n", len(kube.Nodes.List(state)), kubeconfig)
	<-c.Done()
	return nil
}

func behaviourOf(c *cli.Context) (sandbox.Behaviour, error) {
	behaviour := sandbox.Behaviour{Lag: c.Duration("lag"), RebootTime: max(c.Duration("reboot-time"), time.Nanosecond)}
	switch {
	case c.Args().Present():
		return behaviour, fmt.Errorf("unexpected argument %q; see --help", c.Args().First())
	case c.String("snapshot") == "" || c.String("kubeconfig") == "":
		return behaviour, errors.New("both --snapshot PATH and --kubeconfig FILE are needed; see --help")
	case behaviour.Lag <= 0 || c.Duration("reboot-time") < 0:
		return behaviour, errors.New("--lag must be above zero, and --reboot-time not below it")
	}
	for _, name := range c.StringSlice("fault") {
		if err := sandbox.Fault(name).Validate(); err != nil {
			return behaviour, err
		}
		behaviour.Faults = append(behaviour.Faults, sandbox.Fault(name))
	}
	return behaviour, nil
}

const kubeconfigHeader = "# Written by poolform-sandbox.\n"

// checkReplaceable keeps a slip such as --kubeconfig ~/.kube/config from costing someone their credentials.
func checkReplaceable(path string) error {
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return os.MkdirAll(filepath.Dir(path), 0o700)
	case err != nil:
		return err
	case len(text) > 0 && !strings.HasPrefix(string(text), kubeconfigHeader):
		return fmt.Errorf("%s exists and the sandbox did not write it: give --kubeconfig a new file", path)
	}
	return os.Remove(path) // its presence means ready
}
