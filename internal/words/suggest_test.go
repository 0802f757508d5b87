package words

import "testing"

func TestClosestFindsNearWordsOnly(t *testing.T) {
	known := []string{"worker-1", "worker-0", "worker", "master", "max_pods", "kernel_arguments", "id"}
	for word, want := range map[string]string{
		"wroker":          "worker",
		"maxPods":         "max_pods",
		"max_pod":         "max_pods",
		"kernel_argumets": "kernel_arguments",
		"worker-9":        "worker",
		"infra":           "",
		"xy":              "",
	} {
		if got := Closest(word, known); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestDidYouMeanIsEmptyWithoutANearWord(t *testing.T) {
	if got := DidYouMean("mastr", []string{"master"}); got != ` Did you mean "master"?` {
		t.Errorf("got %q", got)
	}
	if got := DidYouMean("infra", []string{"master"}); got != "" {
		t.Errorf("got %q", got)
	}
}
