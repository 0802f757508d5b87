package kube

import (
	"fmt"
	"strings"
)

// Progress says whether an operator has caught up with a State.
type Progress struct {
	Done bool
	// Failed is set when waiting longer cannot help.
	Failed bool
	// Unconfirmed is set together with Done if the result could not be predicted. The caller
	// must then wait until nothing has changed for a while before it trusts the result.
	Unconfirmed bool
	// Message says what is still awaited, or what failed.
	Message string
	// Key identifies what is awaited, and stays the same if Message is reworded. Journals store it.
	Key string
}

// Awaiting returns the progress of an operator that has yet to take a step. The step's name and the values make its Key.
func Awaiting(step, format string, values ...string) Progress {
	arguments := make([]any, len(values))
	for i, value := range values {
		arguments[i] = value
	}
	return Progress{Message: fmt.Sprintf(format, arguments...), Key: step + ":" + strings.Join(values, ",")}
}

// Failing returns the same progress for an operator that will not take the step.
func (p Progress) Failing(failed bool) Progress {
	p.Failed = failed
	return p
}
