package fleet

import "testing"

func TestTwoEntriesForOneClusterAreFound(t *testing.T) {
	for name, test := range map[string]struct {
		ids, servers [2]string
		duplicates   bool
	}{
		"one ID at two addresses":       {[2]string{"1", "1"}, [2]string{"a", "b"}, true},
		"one address and an unknown ID": {[2]string{"1", ""}, [2]string{"a", "a"}, true},
		"one address behind proxies":    {[2]string{"1", "2"}, [2]string{"a", "a"}, false},
		"snapshots with no ID":          {},
	} {
		var duplicates Duplicates
		duplicates.Add("east", test.ids[0], test.servers[0])
		duplicates.Add("west", test.ids[1], test.servers[1])
		if err := duplicates.Err(); (err != nil) != test.duplicates {
			t.Errorf("%s: %v", name, err)
		}
	}
}
