package main

import (
	"encoding/json"
	"os"
	"slices"

	"github.com/moby/sys/atomicwriter"
	"github.com/urfave/cli/v2"
	"sigs.k8s.io/yaml"

	"github.com/poolform/poolform/internal/diff"
	"github.com/poolform/poolform/planner"
)

func renderCommand() *cli.Command {
	return &cli.Command{
		Name:  "render",
		Usage: "Print the objects that the input stands for",
		Description: `Prints a v1 List. With --snapshot, --context or --kubeconfig, files that the cluster
already has keep their live encoding; without, no cluster is read.

$ poolform render
$ poolform render --snapshot snapshot/ -o json --out objects.json`,
		Flags: slices.Concat(sourceFlags(), hclFlags(), manifestFlags(), []cli.Flag{
			formatFlag("yaml", "json"),
			&cli.StringFlag{Name: "out", Usage: "write to `FILE`, with mode 0600", TakesFile: true},
		}),
		Before: arguments(0, 0),
		Action: runRender,
	}
}

type objectList struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Items      []json.RawMessage `json:"items"`
}

func runRender(c *cli.Context) error {
	desired, err := readInput(c)
	if err != nil {
		return err
	}
	var read reading
	if namesSource(c) {
		if read, err = readCluster(c, desired); err != nil {
			return err
		}
	}
	objects, err := planner.Render(desired, read.state)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(objectList{"v1", "List", append([]json.RawMessage{}, objects...)}, "", "  ")
	text = append(text, '\n')
	if err == nil && c.String("output") == "yaml" {
		text, err = yaml.JSONToYAML(text)
	}
	if err != nil {
		return err
	}
	for _, u := range desired.Unpredictable {
		say("%s is left out. %s", u.Origin.Address, u.Why)
	}
	secrets := diff.HoldsSecrets(desired)
	if secrets {
		say("These objects hold secrets: keep them out of logs and version control.")
	}
	if c.IsSet("out") {
		return atomicwriter.WriteFile(linkTarget(c.String("out")), text, 0o600)
	}
	if info, err := os.Stdout.Stat(); secrets && err == nil && info.Mode().IsRegular() {
		if err := os.Stdout.Chmod(0o600); err != nil {
			say("The output could not be made private: %v", err)
		}
	}
	_, err = os.Stdout.Write(text)
	return err
}
