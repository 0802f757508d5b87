package gate

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
)

func shell(ctx context.Context, line string) *exec.Cmd {
	command := exec.CommandContext(ctx, "cmd", "/C", line)
	command.Cancel = func() error {
		return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(command.Process.Pid)).Run()
	}
	return command
}

// Check refuses a line that starts with the path of a program that is not there.
// A bare name may be one of cmd's own commands.
func Check(line string) error {
	program, _, _ := strings.Cut(strings.TrimSpace(line), " ")
	if !strings.ContainsAny(program, `\/`) || strings.ContainsAny(program, `"%&|<>(^`) {
		return nil
	}
	return runnable(program)
}
