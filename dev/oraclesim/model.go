package oraclesim

import (
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"redoflow/dev/oraclesim/tns"
	"redoflow/internal/oracle"
	"redoflow/internal/synth"
)

// mirror keeps the store in step with a model.
type mirror struct {
	*store
	model *synth.DB
	inASM bool

	stale    bool // the model may have changed since the views were filled
	stamp    [3]int
	sys      []synth.SysTable
	archived map[string]bool // by path
	lastTime time.Time
	// applied is the SCN up to which a standby has applied redo, or oracle.NoSCN.
	applied oracle.SCN
}

func newMirror(s *store, model *synth.DB, inASM bool) *mirror {
	m := &mirror{store: s, model: model, inASM: inASM, stale: true, applied: oracle.NoSCN, archived: map[string]bool{}}
	model.Start()
	m.describeDatabase()
	for _, table := range model.SysTables() {
		var columns []string
		for _, column := range table.Columns {
			columns = append(columns, versionedColumn(column.Name, column.Type == synth.BLOB))
		}
		s.createVersioned("SYS."+table.Name, append(columns, unstored[table.Name]...))
		m.sys = append(m.sys, synth.SysTable{})
	}
	m.followDictionary(0)
	m.noteTime()
	return m
}

// name returns a file's name as the database knows it.
func (m *mirror) name(path string) string {
	if !m.inASM {
		return path
	}
	return DiskGroup + filepath.ToSlash(strings.TrimPrefix(path, m.model.Options().Dir))
}

// describeDatabase fills the views that only a test changes.
func (m *mirror) describeDatabase() {
	options, identity := m.model.Options(), m.model.Identity()
	platform, container := "Linux", identity.ConName
	if options.BigEndian {
		platform = "AIX"
	}
	if identity.ConID == 0 {
		container = ""
	}
	m.insert("SYS.V_$DATABASE", synth.DatabaseName, "ARCHIVELOG", "YES", "YES", "NO", "NO", "PRIMARY",
		identity.Activation, platform, 0, "NO", "NO", "NO")
	if options.SharedUndo {
		m.exec("DELETE FROM SYS.DBA_TABLESPACES WHERE CONTENTS = 'UNDO'")
	}
	m.insert("USERENV", fmt.Sprint(identity.ConID), container)
	m.insert("HOST_CLOCK", 0, "+00:00", "+00:00", "UTC")
	m.insert("SYS.V_$PDBS", identity.ConID, synth.DatabaseID, identity.ConUID)
	m.insert("SYS.DBA_SUPPLEMENTAL_LOGGING", "NO", "NO", "NO")
	m.insert("SYS.NLS_DATABASE_PARAMETERS", "NLS_CHARACTERSET", options.Charset)
	m.insert("SYS.NLS_DATABASE_PARAMETERS", "NLS_NCHAR_CHARACTERSET", "AL16UTF16")
	m.insert("SYS.V_$PARAMETER", "db_block_checksum", "TYPICAL")
	m.insert("SYS.V_$PARAMETER", "log_archive_format", "%t_%s_%r.arc")
	m.insert("SYS.V_$PARAMETER", "log_archive_dest_1", "LOCATION="+m.name(m.model.ArchiveDir()))
	m.insert("SYS.V_$DATABASE_INCARNATION", 1, int64(identity.ResetlogsSCN), nil, "CURRENT", synth.Resetlogs, nil)
	for _, group := range m.model.OnlineGroups() {
		m.insert("SYS.V_$LOG", group.Group, group.Thread, 0, "UNUSED", 0)
		for _, member := range group.Members {
			m.insert("SYS.V_$LOGFILE", group.Group, nil, m.name(member))
		}
	}
	if options.Release == synth.Release11_2 {
		m.exec("DROP TABLE USERENV; DROP TABLE SYS.V_$PDBS; DROP TABLE SYS.DBA_SUPPLEMENTAL_LOGGING")
	}
}

// follow is called whenever the model may have changed.
func (m *mirror) follow() {
	m.stale = true
	m.noteTime()
	if m.model.DictionaryStamp() != m.stamp {
		m.followDictionary(m.model.SCN())
	}
}

func (m *mirror) noteTime() {
	if now := m.model.Clock(); now.After(m.lastTime) {
		m.lastTime = now
		m.insert("SMON_SCN_TIME", days(now), int64(m.model.SCN()))
	}
}

func days(at time.Time) float64 { return float64(at.Unix()) / secondsPerDay }

// followDictionary gives each row of a SYS table that has changed a new version, from that SCN on.
func (m *mirror) followDictionary(scn oracle.SCN) {
	m.stamp = m.model.DictionaryStamp()
	for i, table := range m.model.SysTables() {
		name, before := "SYS."+table.Name, m.sys[i].Rows
		for id, values := range before {
			if !slices.Equal(values, table.Rows[id]) {
				m.endVersion(name, id.String(), scn)
			}
		}
		for id, values := range table.Rows {
			if !slices.Equal(values, before[id]) {
				m.insertVersion(name, id.String(), scn, sysValues(table, values))
			}
		}
		m.sys[i] = table
	}
	m.exec("DELETE FROM SYS.DBA_TABLES")
	for _, spec := range m.model.Tables() {
		var compression any
		if spec.Compressed {
			compression = "ADVANCED"
		}
		m.insert("SYS.DBA_TABLES", spec.Owner, spec.Name, compression, "USERS", "YES", nil, nil, "ENABLED", nil, nil)
	}
}

// unstored are columns that lie past those of the model's rows, and so are NULL.
var unstored = map[string][]string{"TS$": {"FLAGS"}}

func sysValues(table synth.SysTable, values []*synth.Value) []any {
	converted := make([]any, len(values)+len(unstored[table.Name]))
	for i, value := range values {
		switch kind := table.Columns[i].Type; {
		case value == nil:
		case kind == synth.Number:
			converted[i] = sqliteValue(tns.Decimal(value.String()))
		case kind == synth.Raw || kind == synth.BLOB:
			converted[i], _ = hex.DecodeString(value.String()) // the model prints bytes so
		default:
			converted[i] = value.String()
		}
	}
	return converted
}

// refresh fills the views that change as the model writes redo.
func (m *mirror) refresh() {
	m.exec("UPDATE HOST_CLOCK SET NOW = ?", days(m.model.Clock()))
	if !m.stale {
		return
	}
	m.stale = false
	m.exec("UPDATE SYS.V_$DATABASE SET CURRENT_SCN = ?", int64(min(m.model.CurrentSCN(), m.applied)))
	for _, log := range m.model.Logs() {
		if m.archived[log.Path] {
			continue
		}
		m.showOnline(log, "INACTIVE")
		if m.model.IsArchived(log) {
			m.archived[log.Path] = true
			m.insert("SYS.V_$ARCHIVED_LOG", synth.Resetlogs, log.Thread, log.Sequence, int64(log.FirstSCN), int64(log.NextSCN),
				m.name(log.Path), 1, "NO", "NO", 0)
		}
	}
	m.exec("DELETE FROM SYS.V_$THREAD")
	for _, log := range m.model.CurrentLogs() {
		m.showOnline(log, "CURRENT")
		m.insert("SYS.V_$THREAD", log.Thread, "OPEN", "PUBLIC", log.Sequence)
	}
}

func (m *mirror) showOnline(log synth.Log, status string) {
	m.insert("SYS.V_$LOG", m.model.GroupOf(log), log.Thread, log.Sequence, status, int64(log.FirstSCN))
}
