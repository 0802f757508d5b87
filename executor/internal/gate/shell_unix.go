//go:build unix

package gate

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// shell gives the command a process group of its own, so that its children can be ended with it.
func shell(ctx context.Context, line string) *exec.Cmd {
	command := exec.CommandContext(ctx, "sh", "-c", line)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command
}

// Check refuses a line that the shell cannot parse, or that is sure to call a program or a script that is not there.
// It runs none of the line, and stops looking at the first thing that could change what a later name means.
func Check(line string) error {
	// sh is bash on some systems, so its syntax is accepted too.
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(line), "--gate-command")
	if err != nil {
		return fmt.Errorf("the gate command is not a valid shell command, so nothing was written: %w", err)
	}
	calls, _ := certainCalls(file.Stmts...)
	for _, call := range calls {
		words := literals(call.Args)
		if len(words) == 0 || slices.Contains(changesMeaning, words[0]) ||
			slices.ContainsFunc(call.Assigns, func(assign *syntax.Assign) bool { return assign.Name.Value == "PATH" }) {
			return nil
		}
		// An earlier command that names a file may be what makes it.
		earlier := line[:call.Pos().Offset()]
		if err := checkCall(words, func(name string) bool { return strings.Contains(earlier, path.Base(name)) }); err != nil {
			return err
		}
	}
	return nil
}

var (
	changesMeaning = []string{"cd", "pushd", ".", "source", "eval", "alias", "exit"}
	interpreters   = []string{"sh", "bash", "dash", "ksh", "zsh", "python", "python3", "perl", "ruby", "node"}
)

// certainCalls returns the simple commands that run if all before them succeed. It reports false if it stopped at anything else.
func certainCalls(statements ...*syntax.Stmt) (calls []*syntax.CallExpr, all bool) {
	for _, statement := range statements {
		switch command := statement.Cmd.(type) {
		case *syntax.CallExpr:
			calls = append(calls, command)
		case *syntax.BinaryCmd:
			if command.Op == syntax.OrStmt {
				return calls, false
			}
			inner, all := certainCalls(command.X, command.Y)
			if calls = append(calls, inner...); !all {
				return calls, false
			}
		default:
			return calls, false
		}
	}
	return calls, true
}

// literals expands the leading words that need nothing to be run, and no variable that only the gate will have.
func literals(words []*syntax.Word) []string {
	config := &expand.Config{Env: expand.ListEnviron(os.Environ()...), NoUnset: true}
	var expanded []string
	for _, word := range words {
		fields, err := expand.Fields(config, word)
		if err != nil || slices.ContainsFunc(fields, func(field string) bool { return strings.ContainsAny(field, "*?[") && field != "[" }) {
			break
		}
		expanded = append(expanded, fields...)
	}
	return expanded
}

func checkCall(words []string, mayBeMade func(string) bool) error {
	program := words[0]
	if mayBeMade(program) {
		return nil
	}
	// Only the shell knows its built-in commands.
	if strings.Contains(program, "/") || exec.Command("sh", "-c", `command -v -- "$1"`, "sh", program).Run() != nil {
		if err := runnable(program); err != nil {
			return err
		}
	}
	if err := checkInterpreter(program); err != nil {
		return err
	}
	if len(words) > 1 && slices.Contains(interpreters, path.Base(program)) && !strings.HasPrefix(words[1], "-") && !mayBeMade(words[1]) {
		if _, err := os.Stat(words[1]); err != nil {
			return fmt.Errorf("the gate command's script cannot be read, so nothing was written: %w", err)
		}
	}
	return nil
}

// checkInterpreter refuses a script whose #! line names no program. The shell would only say that the script is not found.
func checkInterpreter(program string) error {
	line, isScript := strings.CutPrefix(firstLine(program), "#!")
	fields := strings.Fields(line)
	switch {
	case !isScript || len(fields) == 0:
		return nil
	case strings.HasSuffix(line, "\r\n"):
		return fmt.Errorf("the gate script %s has Windows line ends and cannot be run, so nothing was written: save it with LF", program)
	}
	if err := runnable(fields[0]); err != nil {
		return fmt.Errorf("%s:1: %w", program, err)
	}
	return nil
}

// firstLine returns the start of a program's file, or nothing if it has none that can be read.
func firstLine(program string) string {
	name, _ := exec.LookPath(program)
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }() // it was only read
	line, _ := bufio.NewReader(file).ReadSlice('\n')
	return string(line)
}
