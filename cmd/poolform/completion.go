package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "Print a script that completes commands and flags",
		ArgsUsage: "bash|zsh|fish",
		Description: `The script holds the words themselves, so pressing Tab never runs poolform.

$ poolform completion bash > ~/.local/share/bash-completion/completions/poolform`,
		Before: arguments(1, 1),
		Action: runCompletion,
	}
}

func runCompletion(c *cli.Context) error {
	switch shell := c.Args().First(); shell {
	case "bash":
		fmt.Print(bashCompletion(c.App))
	case "zsh":
		fmt.Print("autoload -U +X bashcompinit && bashcompinit\n", bashCompletion(c.App))
	case "fish":
		script, err := c.App.ToFishCompletion()
		fmt.Print(script)
		return err
	default:
		return usageErrorf(c, "there is completion for bash, zsh and fish, but not for %q.", shell)
	}
	return nil
}

// bashCompletion writes a script that holds the commands and flags itself. urfave/cli's script for bash reruns the
// typed command line with a hidden flag, and the library runs that command for real if the line has "--". That is too
// dangerous for apply and destroy.
func bashCompletion(app *cli.App) string {
	var cases strings.Builder
	for _, command := range app.Commands {
		fmt.Fprintf(&cases, "      %s) flags=%q; commands=; break ;;\n", command.Name, strings.Join(flagNames(command.Flags), " "))
	}
	return fmt.Sprintf(`_poolform() {
  local word current=${COMP_WORDS[COMP_CWORD]} flags=%q commands=%q
  for word in "${COMP_WORDS[@]:1:$((COMP_CWORD - 1))}"; do
    case $word in
%s    esac
  done
  case ${COMP_WORDS[COMP_CWORD - 1]}:$current in
    -C:*) COMPREPLY=($(compgen -d -- "$current")) ;;
    *:-*) COMPREPLY=($(compgen -W "$flags" -- "$current")) ;;
    *) COMPREPLY=($(compgen -W "$commands" -- "$current")) ;;
  esac
}
complete -o default -F _poolform poolform
`, strings.Join(flagNames(app.Flags), " "), strings.Join(commandNames(app), " "), cases.String())
}
