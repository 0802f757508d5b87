package main

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestFlagsAfterArgumentsAreMovedAheadOfThem(t *testing.T) {
	for given, want := range map[string]string{
		"poolform apply a.plan --hold":               "poolform apply --hold -- a.plan",
		"poolform -C apply explain n -o json /etc/a": "poolform -C apply explain -o json -- n /etc/a",
		"poolform plan -f - --var=a=b":               "poolform plan -f - --var=a=b",
		"poolform apply --hold -- --odd-name":        "poolform apply --hold -- --odd-name",
		"poolform apply a.plan --until":              "poolform apply --until",
		"poolform unknown a --b":                     "poolform unknown a --b",
	} {
		if got := flagsFirst(newApp("poolform"), strings.Fields(given)); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s became %q", given, got)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	app := newApp("/usr/local/bin/oc-poolform")
	for _, command := range app.Commands {
		if !strings.Contains(command.Description, "$ oc poolform ") {
			t.Errorf("%s has no example, or does not name the plugin in it", command.Name)
		}
	}
}

func TestUntilNeverOpensAWindowThatHasJustClosed(t *testing.T) {
	at := func(day, hour, minute int) time.Time { return time.Date(2027, 1, day, hour, minute, 0, 0, time.UTC) }
	for _, test := range []struct {
		text      string
		now, want time.Time
	}{
		{"05:30", at(9, 1, 0), at(9, 5, 30)},
		{"05:30", at(9, 22, 0), at(10, 5, 30)},
		{"05:30", at(9, 5, 31), at(9, 5, 30)},
		{"90m", at(9, 1, 0), at(9, 2, 30)},
		{"2027-01-12T04:00:00Z", at(9, 1, 0), at(12, 4, 0)},
	} {
		if got, err := parseUntil(test.text, test.now); err != nil || !got.Equal(test.want) {
			t.Errorf("%s at %s: got %s, %v", test.text, test.now, got, err)
		}
	}
	if _, err := parseUntil("dawn", at(9, 1, 0)); err == nil {
		t.Error("dawn is accepted")
	}
}
