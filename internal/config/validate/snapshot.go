package validate

import "redoflow/internal/config"

func (c checker) snapshot(s *config.Snapshot) {
	const needsConnection = "needs the online reader, with a dictionary"
	if !c.cfg.CanReadTables() {
		if s.Copy == config.CopyAlways {
			c.Errorf(&s.Copy, needsConnection)
		}
		if s.Heal && c.Given(&s.Heal) {
			c.Errorf(&s.Heal, needsConnection)
		}
		if s.Server != "" {
			c.Errorf(&s.Server, needsConnection)
		}
	}
	limited := s.LostLogWait != 0 && s.LostLogWait != config.Forever
	if limited && !c.cfg.CanReadTables() {
		c.Errorf(&s.LostLogWait, needsConnection)
	} else if limited && !s.Heal {
		c.Errorf(&s.LostLogWait, "needs heal to be true, or nothing would make good the log's changes")
	}
	if s.Server != "" && len(c.cfg.Source.Containers) > 1 {
		c.Errorf(&s.Server, "leads to one container, and the source lists several; remove it")
	}
}
