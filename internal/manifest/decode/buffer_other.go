//go:build !linux

package decode

func newBuffer(capacity int64) []byte { return make([]byte, 0, capacity) }
