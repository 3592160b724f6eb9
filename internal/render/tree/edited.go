package tree

// Edited gives a tree in which some files have another content. Their names must be resolved.
func Edited(fsys FS, files map[string][]byte) FS {
	if len(files) == 0 {
		return fsys
	}
	return edited{fsys, files}
}

type edited struct {
	FS
	files map[string][]byte
}

func (e edited) ReadFile(name string) ([]byte, error) {
	if data, ok := e.files[name]; ok {
		return data, nil
	}
	return e.FS.ReadFile(name)
}
