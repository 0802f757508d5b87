// Command poolform is plan and apply for the nodes of an OpenShift cluster.
// Each command has a file of its own.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/urfave/cli/v2"
)

// version is what required_version is checked against.
const version = "0.1.0"

// commit is set when a release is built.
var commit string

// headroom makes the garbage collector, which runs whenever the heap has doubled, run less often while the heap
// is small. It raises the collector's goal by twice its size, however large the job.
const headroom = 24 << 20

func main() {
	ballast := make([]byte, headroom)
	code := run(os.Args)
	runtime.KeepAlive(ballast)
	os.Exit(code)
}

func run(args []string) int {
	ctx := stopOnSignal()
	app := newApp(args[0])
	return finish(app.RunContext(ctx, flagsFirst(app, args)))
}

func newApp(program string) *cli.App {
	cli.VersionFlag = &cli.BoolFlag{Name: "version", Usage: "print the version", DisableDefaultText: true}
	cli.VersionPrinter = func(c *cli.Context) { fmt.Println("poolform", c.App.Version) }
	app := &cli.App{
		Name:     "poolform",
		HelpName: calledAs(program),
		Usage:    "plan and apply for the nodes of an OpenShift cluster",
		Description: "plan shows which nodes a change would reboot, and why. apply does that and nothing more.\n\n" +
			"Exit codes: 0 done; 1 could not run; 2 changes, with --detailed-exitcode; 3 an error or a guard\n" +
			"stops the plan; 4 apply stopped part way, and says what state the cluster is in.",
		Version: version,
		Flags:   []cli.Flag{dirFlag()},
		Commands: []*cli.Command{
			planCommand(), applyCommand(), explainCommand(), statusCommand(), diffCommand(), historyCommand(),
			releaseCommand(), rollbackCommand(), destroyCommand(), forgetCommand(),
			importCommand(), snapshotCommand(), renderCommand(), validateCommand(), fmtCommand(), completionCommand(),
		},
		Action:                    unknownCommand,
		OnUsageError:              usageError,
		ExitErrHandler:            func(*cli.Context, error) {}, // finish decides
		DisableSliceFlagSeparator: true,
	}
	if commit != "" {
		app.Version += " (" + commit + ")"
	}
	for _, command := range app.Commands {
		command.OnUsageError, command.HideHelpCommand = usageError, true
		command.Description = strings.ReplaceAll(command.Description, "$ poolform", "$ "+app.HelpName)
	}
	return app
}

// calledAs gives "oc poolform" for a binary that is installed as the plugin oc-poolform.
func calledAs(program string) string {
	for _, host := range []string{"oc", "kubectl"} {
		if strings.HasPrefix(filepath.Base(program), host+"-poolform") {
			return host + " poolform"
		}
	}
	return "poolform"
}
