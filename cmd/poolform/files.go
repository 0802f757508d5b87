package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// ownerOnly is the mode of a file that may hold secrets.
const ownerOnly fs.FileMode = 0o600

// replaceFile gives an existing file new contents, and keeps its mode and any link to it.
func replaceFile(path string, contents []byte) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	return writeWhole(target, contents, info.Mode().Perm())
}

// writeWhole writes a file so that a stop at any moment leaves the old one or the new one.
func writeWhole(path string, contents []byte, mode fs.FileMode) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, contents, mode) // a pipe or a device must not be replaced
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = file.Write(contents)
	if err = errors.Join(err, file.Chmod(mode), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
