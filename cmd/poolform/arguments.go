package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/poolform/poolform/internal/suggest"
)

// flagsFirst moves a command's flags ahead of its other arguments. The flag
// parser stops at the first of those, and `apply plan.json --hold` must not
// roll out what it was told to hold.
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
	var names []string
	for _, command := range app.Commands {
		names = append(names, command.Name)
	}
	return names
}

// misuse is an error in how a command was called.
func misuse(c *cli.Context, format string, values ...any) error {
	return fmt.Errorf("%s\nRun `%s --help` to see how it is used", fmt.Sprintf(format, values...), c.Command.HelpName)
}

func usageError(c *cli.Context, err error, _ bool) error {
	if name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); unknown {
		return misuse(c, "there is no flag %s.%s", dashed(name), suggest.Question(name, flagNames(c.Command.Flags)))
	}
	return misuse(c, "%v", err)
}

func unknownCommand(c *cli.Context) error {
	if c.NArg() == 0 {
		return cli.ShowAppHelp(c)
	}
	return misuse(c, "there is no command %q.%s", c.Args().First(), suggest.Question(c.Args().First(), commandNames(c.App)))
}

// arguments checks the number of arguments that are not flags.
func arguments(least, most int) cli.BeforeFunc {
	return func(c *cli.Context) error {
		switch {
		case c.NArg() < least:
			return misuse(c, "%s needs %s.", c.Command.Name, c.Command.ArgsUsage)
		case c.NArg() > most:
			return misuse(c, "%s has no use for the argument %q.", c.Command.Name, c.Args().Get(most))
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
				return misuse(c, "-o takes one of %s, not %q.", strings.Join(formats, ", "), format)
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
