package file

// Abandon releases the file and records nothing, as kill -9 does.
func (s *Sink) Abandon() error { return s.closeFile() }
