package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/internal/lists"
	"github.com/poolform/poolform/internal/words"
)

// flagsFirst moves a command's flags ahead of its other arguments. urfave/cli v2 stops reading flags at the first other
// argument, so without this `apply plan.json --hold` would lose its --hold.
func flagsFirst(app *cli.App, args []string) []string {
	at := 1
	for at < len(args) && isFlag(args[at]) {
		at += width(app.Flags, args[at])
	}
	if at >= len(args) || app.Command(args[at]) == nil {
		return args
	}
	flags := app.Command(args[at]).Flags
	ordered, rest := slices.Clone(args[:at+1]), args[at+1:]
	var others []string
	for len(rest) > 0 {
		switch {
		case rest[0] == "--":
			others, rest = append(others, rest[1:]...), nil
		case !isFlag(rest[0]):
			others, rest = append(others, rest[0]), rest[1:]
		case width(flags, rest[0]) > len(rest):
			return append(ordered, rest[0]) // the parser reports the missing value
		default:
			n := width(flags, rest[0])
			ordered, rest = append(ordered, rest[:n]...), rest[n:]
		}
	}
	if len(others) == 0 {
		return ordered
	}
	return slices.Concat(ordered, []string{"--"}, others)
}

// isBlank reports whether a value is empty, as it is when a variable of the shell is unset.
func isBlank(value string) bool { return strings.TrimSpace(value) == "" }

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

// width is 2 for a flag whose value is the next argument, and else 1.
func width(flags []cli.Flag, arg string) int {
	for _, flag := range flags {
		if valued, ok := flag.(cli.DocGenerationFlag); ok && valued.TakesValue() && slices.Contains(flag.Names(), strings.TrimLeft(arg, "-")) {
			return 2
		}
	}
	return 1
}

// dashed spells a flag's name as it is typed.
func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

func flagNames(flags []cli.Flag) []string {
	var names []string
	for _, flag := range flags {
		for _, name := range flag.Names() {
			names = append(names, dashed(name))
		}
	}
	return names
}

func commandNames(app *cli.App) []string {
	return lists.Map(app.Commands, func(command *cli.Command) string { return command.Name })
}

// usageErrorf is an error in how a command was called.
func usageErrorf(c *cli.Context, format string, values ...any) error {
	return fmt.Errorf("%s\nRun `%s --help` to see how it is used", fmt.Sprintf(format, values...), c.Command.HelpName)
}

func usageError(c *cli.Context, err error, _ bool) error {
	if name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); unknown {
		return usageErrorf(c, "there is no flag %s.%s", dashed(name), words.DidYouMean(name, flagNames(c.Command.Flags)))
	}
	if found := badValue.FindStringSubmatch(err.Error()); found != nil {
		switch flagNamed(c, found[2]).(type) {
		case *cli.UintFlag:
			return usageErrorf(c, "%s takes a whole number from 0 up, not %s.", dashed(found[2]), found[1])
		case *cli.DurationFlag:
			return usageErrorf(c, "%s takes a duration like 90s or 1h30m, not %s.", dashed(found[2]), found[1])
		}
	}
	return usageErrorf(c, "%v", err)
}

var badValue = regexp.MustCompile(`^invalid value (".*") for flag -([\w-]+):`)

func flagNamed(c *cli.Context, name string) cli.Flag {
	for _, flag := range c.Command.Flags {
		if slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
}

// fromTerraform answers the commands that its users try first.
var fromTerraform = map[string]string{
	"init":    " There is nothing to set up: start with plan.",
	"output":  " plan prints the outputs, and plan -o json has them too.",
	"show":    " status shows the cluster, and render the objects.",
	"state":   " There is no state file: status shows the cluster, and forget gives objects up.",
	"version": " Use --version.",
}

func unknownCommand(c *cli.Context) error {
	if c.NArg() == 0 {
		return cli.ShowAppHelp(c)
	}
	name := c.Args().First()
	return usageErrorf(c, "there is no command %q.%s", name, cmp.Or(fromTerraform[name], words.DidYouMean(name, commandNames(c.App))))
}

// arguments checks the number of arguments that are not flags, and that no duration is negative.
func arguments(least, most int) cli.BeforeFunc {
	return func(c *cli.Context) error {
		for _, flag := range c.Command.Flags {
			if duration, ok := flag.(*cli.DurationFlag); ok && c.Duration(duration.Name) < 0 {
				return usageErrorf(c, "%s cannot be negative.", dashed(duration.Name))
			}
		}
		switch {
		case c.NArg() < least:
			return usageErrorf(c, "%s needs %s.", c.Command.Name, c.Command.ArgsUsage)
		case c.NArg() > most:
			hint := ""
			if info, err := os.Stat(c.Args().Get(most)); err == nil && info.IsDir() && flagNamed(c, "C") != nil {
				hint = " If that folder holds the HCL, name it with -C."
			}
			return usageErrorf(c, "%s has no use for the argument %q.%s", c.Command.Name, c.Args().Get(most), hint)
		}
		return nil
	}
}

// formatFlag is -o. The first format is the default.
func formatFlag(formats ...string) cli.Flag {
	return &cli.StringFlag{
		Name: "output", Aliases: []string{"o"}, Value: formats[0], Usage: "`FORMAT` of the result: " + strings.Join(formats, ", "),
		Action: func(c *cli.Context, format string) error {
			if !slices.Contains(formats, format) {
				return usageErrorf(c, "-o takes one of %s, not %q.", strings.Join(formats, ", "), format)
			}
			return nil
		},
	}
}

func switchFlag(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}

// listFlag may be given several times. Its values are taken exactly as typed.
func listFlag(name, usage string, aliases ...string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Aliases: aliases, Usage: usage, KeepSpace: true}
}

// linkTarget resolves the symbolic links in the path of a file to be replaced. A new file's path stays as it is.
func linkTarget(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	return cmp.Or(target, path)
}
