package main

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/executor"
	"github.com/poolform/poolform/internal/planfile"
	"github.com/poolform/poolform/plan"
)

func applyCommand() *cli.Command {
	return &cli.Command{
		Name:      "apply",
		Usage:     "Make the plan happen, with at most one reboot a node",
		ArgsUsage: "[PLAN_FILE]",
		Description: `Shows the plan and asks. Then it pauses the pools, writes, checks what the operators
rendered against the plan, and releases the nodes wave by wave. If it is stopped,
running it again finishes the work. A saved plan, or an input with its --approval, is
applied without asking. With --fleet it plans every cluster, asks once, and goes stage
by stage until a cluster fails.

$ poolform apply
$ poolform apply --hold --note "CHG-1042" -f manifests/
$ poolform apply --target module.time
$ poolform apply reviewed.plan --soak 5m --gate-command ./storage-is-healthy
$ poolform apply --fleet fleet.hcl --stage-soak 1h`,
		Flags:  slices.Concat(inputFlags(), guardFlags(), rolloutFlags(), fleetRolloutFlags(), []cli.Flag{holdFlag(), approvalFlag(), targetFlag()}),
		Before: arguments(0, 1),
		Action: runApply,
	}
}

func holdFlag() cli.Flag {
	return switchFlag("hold", "write and verify, but leave the pools paused until release")
}

func approvalFlag() cli.Flag {
	return &cli.StringFlag{Name: "approval", Usage: "do not ask, and refuse any other outcome than the one in `FILE`, from plan --approval", TakesFile: true}
}

// approvedRequest holds the input to the outcome in --approval, if that is given.
func approvedRequest(c *cli.Context, desired *plan.Desired) (request executor.Request, err error) {
	if request.Desired = desired; c.IsSet("approval") {
		request.Approved, err = planfile.ReadApproval(c.String("approval"))
	}
	return request, err
}

func runApply(c *cli.Context) error {
	if c.IsSet("fleet") {
		return applyFleet(c)
	}
	request, err := applyRequest(c)
	if err != nil {
		return err
	}
	return apply(c, request)
}

func applyRequest(c *cli.Context) (executor.Request, error) {
	if c.NArg() == 0 {
		desired, err := readInput(c)
		if err != nil {
			return executor.Request{}, err
		}
		return approvedRequest(c, desired)
	}
	for _, name := range []string{"filename", "kustomize", "exclude", "delete", "base", "var", "var-file", "adopt", "approval", "target"} {
		if c.IsSet(name) {
			return executor.Request{}, usageErrorf(c, "a saved plan holds its own input, so it cannot take --%s.", name)
		}
	}
	desired, approved, err := planfile.Read(c.Args().First())
	if err != nil {
		return executor.Request{}, err
	}
	addGuards(c, &desired.Guard)
	return executor.Request{Desired: desired, Approved: approved}, nil
}

func apply(c *cli.Context, request executor.Request) error {
	r, err := newRollout(c, request.Approved != nil)
	if err != nil {
		return err
	}
	request.Confirm, request.Hold = r.confirm, c.Bool("hold")
	return r.end(r.executor.Apply(c.Context, request))
}
