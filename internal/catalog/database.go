package catalog

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"redoflow/internal/dict"
	"redoflow/internal/oracle"
)

// Database is what a database says about itself. Its Name is left empty.
type Database struct {
	dict.Database
	ArchiveMode    bool
	ForceLogging   bool
	MinimalLogging bool // supplemental logging is on at all, in the root if there are containers
	// ContainerLogging says that the pluggable database has supplemental logging set, which needs the root's.
	ContainerLogging bool
	// SubsetLogging says that only the tables with supplemental logging of their own get the minimal kind.
	SubsetLogging bool
	// implicit says that minimal logging is on only for the sake of another kind.
	implicit bool
	// SnapshotStandby is a standby that has been opened for tests, whose changes will be thrown away.
	SnapshotStandby bool
	Standby         bool // it is a physical standby, whose redo arrives in standby logs
	// ArchiveFolders are the local archive destinations but the recovery area. ArchiveDest is the first.
	ArchiveFolders []string
}

// Database describes the database, and the container that the connection leads to.
func (c *Catalog) Database(ctx context.Context) (Database, error) {
	db, err := c.Outline(ctx)
	if err != nil {
		return db, err
	}
	if db.implicit && !db.SuppLogPrimary && !db.SuppLogAll {
		if db.SubsetLogging, err = c.isSubsetOnly(ctx, db.ConID); err != nil {
			return db, err
		}
	}
	err = c.addHostZone(ctx, &db)
	return db, err
}

// Outline is Database without SubsetLogging and HostTimeZone, whose queries fail on some databases. It is
// for asking again and again, which would fill their audit trails.
func (c *Catalog) Outline(ctx context.Context) (Database, error) {
	var mode, minimal, role, endian string
	db, err := one(ctx, c, sqlDatabase, func(db *Database) []any {
		return []any{text{&db.Context}, &mode, yes{&db.ForceLogging}, &minimal, yes{&db.SuppLogPrimary},
			yes{&db.SuppLogAll}, &role, &db.Activation, text{&db.TimeZone}, text{&endian}}
	})
	if err != nil {
		return db, err
	}
	db.SnapshotStandby = role == "SNAPSHOT STANDBY"
	db.ArchiveMode, db.Standby, db.BigEndian = mode != "NOARCHIVELOG", role == "PHYSICAL STANDBY", endian == "Big"
	db.implicit = minimal == "IMPLICIT"
	db.MinimalLogging = minimal == "YES" || db.implicit
	for _, add := range []func(context.Context, *Database) error{c.addContainer, c.addSettings, c.addIncarnations, c.addLogs} {
		if err := add(ctx, &db); err != nil {
			return db, err
		}
	}
	return db, nil
}

func (c *Catalog) isSubsetOnly(ctx context.Context, conID int) (bool, error) {
	subset, err := c.number(ctx, sqlSubsetLogging)
	if oracleCode(err) == oraNoColumn { // it came with 19
		return false, nil
	}
	if err != nil || subset == 0 || conID < firstPluggable {
		return subset > 0, err
	}
	own, err := one(ctx, c, sqlContainerLogging, containerLoggingColumns)
	return !own.minimal, c.tolerate(err)
}

type containerLogging struct{ minimal, primary, all bool }

func containerLoggingColumns(l *containerLogging) []any {
	return []any{yes{&l.minimal}, yes{&l.primary}, yes{&l.all}}
}

// firstPluggable is the lowest id of a pluggable database: 0 is none, and 1 the root.
const firstPluggable = 2

// IsPluggable reports whether the connection leads to a pluggable database.
func (db *Database) IsPluggable() bool { return db.ConID >= firstPluggable }

func (c *Catalog) addContainer(ctx context.Context, db *Database) error {
	_, err := one(ctx, c, sqlContainer, func(*struct{}) []any { return []any{&db.ConID, text{&db.ConName}} })
	if oracleCode(err) == oraNoUserEnv {
		return nil
	}
	if err != nil || db.ConID < firstPluggable {
		return err
	}
	// Redo carries CON_UID, which differs from DBID once a database has been plugged in.
	uid, err := c.number(ctx, sqlContainerUID, db.ConID)
	if err = c.tolerate(err); err != nil {
		return err
	}
	db.DBID = uint32(uid)
	// V$DATABASE shows only the root's supplemental logging.
	own, err := one(ctx, c, sqlContainerLogging, containerLoggingColumns)
	db.ContainerLogging = own.minimal || own.primary || own.all
	// With none in the root there is none in any container, whatever that has set.
	if db.MinimalLogging {
		db.SuppLogPrimary = db.SuppLogPrimary || own.primary
		db.SuppLogAll = db.SuppLogAll || own.all
	}
	return c.tolerate(err)
}

// regionName leaves out abbreviations, which mean different zones in different places.
var regionName = regexp.MustCompile(`^(UTC|GMT|[A-Za-z_]+/[A-Za-z0-9_/+-]+)$`)

// addHostZone finds the zone of the host's clock. Oracle documents only its present offset, which does not
// tell of summer time. DBMS_SCHEDULER can name the region, and is believed if that has the same offset now.
// The scheduler's DEFAULT_TIMEZONE is no help: it is the zone of the host on which the database was made.
func (c *Catalog) addHostZone(ctx context.Context, db *Database) error {
	offset, err := one(ctx, c, sqlHostOffset, func(offset *string) []any { return []any{text{offset}} })
	if err != nil {
		return err
	}
	db.HostTimeZone = offset
	type region struct{ name, offset string }
	host, err := one(ctx, c, sqlHostRegion, func(r *region) []any { return []any{text{&r.name}, text{&r.offset}} })
	if failure, ok := errors.AsType[*Error](err); ok && !failure.transient && !failure.Final {
		c.log.Debug("the host's time zone is known only by its offset", "cause", err)
		return nil
	}
	_, unknown := time.LoadLocation(host.name)
	if regionName.MatchString(host.name) && unknown == nil && (offset == "" || offset == host.offset) {
		db.HostTimeZone = host.name
	}
	return err
}

// tolerate drops the error of a missing grant that OpenLogReplicator's users do not have either.
// Check reports those.
func (c *Catalog) tolerate(err error) error {
	if isDenied(err) {
		c.log.Debug("going on without an optional grant", "cause", err)
		return nil
	}
	return err
}

var (
	numberedDest = regexp.MustCompile(`^log_archive_dest_[0-9]+$`)
	destLocation = regexp.MustCompile(`(?i)\bLOCATION\s*=\s*(?:"([^"]+)"|([^\s,]+))`)
)

func (c *Catalog) addSettings(ctx context.Context, db *Database) error {
	wanted := map[string]*string{
		"NLS_CHARACTERSET": &db.Charset, "NLS_NCHAR_CHARACTERSET": &db.NCharset, "log_archive_format": &db.ArchiveFormat,
		"db_recovery_file_dest": &db.RecoveryFileDest, "db_block_checksum": &db.BlockChecksum,
	}
	for _, query := range []string{sqlCharsets, sqlParameters} {
		settings, err := collect(ctx, c, query, func(s *[2]string) []any { return []any{&s[0], text{&s[1]}} })
		if err != nil {
			return err
		}
		for _, setting := range settings {
			name, value := setting[0], setting[1]
			switch location := destLocation.FindStringSubmatch(value); {
			case wanted[name] != nil:
				*wanted[name] = value
			case strings.Contains(strings.ToUpper(value), "USE_DB_RECOVERY_FILE_DEST"):
			case name == "log_archive_dest":
				db.ArchiveFolders = append(db.ArchiveFolders, value)
			case numberedDest.MatchString(name) && location != nil:
				db.ArchiveFolders = append(db.ArchiveFolders, cmp.Or(location[1], location[2]))
			}
		}
	}
	db.ArchiveDest = cmp.Or(db.ArchiveFolders...)
	return nil
}

func (c *Catalog) addIncarnations(ctx context.Context, db *Database) (err error) {
	db.Incarnations, err = collect(ctx, c, sqlIncarnations, func(i *dict.Incarnation) []any {
		return []any{&i.Incarnation, &i.ResetlogsSCN, &i.PriorResetlogsSCN, &i.Status, &i.Resetlogs, &i.PriorIncarnation}
	})
	for _, incarnation := range db.Incarnations {
		if incarnation.Status == "CURRENT" {
			db.Resetlogs = incarnation.Resetlogs
		}
	}
	return err
}

func (c *Catalog) addLogs(ctx context.Context, db *Database) error {
	groups, err := c.LogGroups(ctx, db.Standby)
	for _, group := range groups {
		db.OnlineRedo = append(db.OnlineRedo, group.RedoGroup)
	}
	return err
}

// CurrentSCN returns the database's SCN now. On a standby it is that up to which redo is applied.
func (c *Catalog) CurrentSCN(ctx context.Context) (oracle.SCN, error) {
	return c.scn(ctx, sqlCurrentSCN)
}

// SCNAt returns the SCN at a time, YYYY-MM-DD HH:MM:SS on the database host's clock, to within about
// three seconds.
func (c *Catalog) SCNAt(ctx context.Context, hostTime string) (oracle.SCN, error) {
	return c.scn(ctx, sqlSCNAtTime, hostTime)
}

// SCNAgo is SCNAt for a time before now.
func (c *Catalog) SCNAgo(ctx context.Context, ago time.Duration) (oracle.SCN, error) {
	return c.scn(ctx, sqlSCNAgo, int64(ago/time.Second))
}

// OldestTransaction returns the SCN at which the oldest open transaction began. It returns 0 if there
// is none, or if the user may not see them.
func (c *Catalog) OldestTransaction(ctx context.Context) (oracle.SCN, error) {
	scn, err := c.scn(ctx, sqlOldestTransaction)
	return scn, c.tolerate(err)
}

func (c *Catalog) scn(ctx context.Context, query string, args ...any) (oracle.SCN, error) {
	n, err := c.number(ctx, query, args...)
	return oracle.SCN(n), err
}
