package decode

import "golang.org/x/sys/unix"

// newBuffer returns an empty buffer. A large one asks for huge pages, because the faults of small ones take
// longer than reading a file into them.
func newBuffer(capacity int64) []byte {
	buffer := make([]byte, capacity)
	if capacity >= 8<<20 {
		_ = unix.Madvise(buffer, unix.MADV_HUGEPAGE) // only a hint
	}
	return buffer[:0]
}
