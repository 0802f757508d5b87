package kube

// Progress says whether an operator has caught up with a State.
type Progress struct {
	Done bool
	// Failed is set when waiting longer cannot help.
	Failed bool
	// Guess is set beside Done when the result could not be predicted, so that
	// only a quiet period can tell that it is final.
	Guess bool
	// Message says what is still awaited, or what failed.
	Message string
}
