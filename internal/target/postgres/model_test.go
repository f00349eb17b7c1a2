package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"redoflow/internal/synth"
)

// model runs random statements on a simulated Oracle, and keeps its own copy of the tables, as PostgreSQL spells them.
type model struct {
	*rig
	random *rand.Rand
	tables []*modelTable
	// serial makes names, keys and unique values.
	serial int
	// others are the names of tables that a test keeps beside the model's.
	others []string
	// inAnyOrder lets the replica have the columns in another order.
	inAnyOrder bool
}

// modelTable has an ID and a TAG, which are unique unless the table has twins.
type modelTable struct {
	*synth.Table
	columns []synth.Column
	rows    []*modelRow

	hasKey, hasTwins, isOrganized, logsAll bool
}

type modelRow struct {
	*synth.Row
	values synth.Set
}

func newModel(r *rig, seed uint64) *model {
	m := &model{rig: r, random: rand.New(rand.NewPCG(seed, 0))}
	for kind := range 5 {
		m.create(kind)
	}
	return m
}

func (m *model) next() int {
	m.serial++
	return m.serial
}

func (m *model) create(kind int) {
	t := &modelTable{hasKey: kind != 0, hasTwins: kind == 0, isOrganized: kind == 1, logsAll: kind <= 2}
	t.columns = []synth.Column{id(), text("TAG"), m.newColumn(), m.newColumn()}
	t.columns[0].Key = t.hasKey
	spec := synth.TableSpec{Name: fmt.Sprint("T", m.next()), Logging: synth.LogKey, Organized: t.isOrganized}
	if t.logsAll {
		spec.Logging = synth.LogAll
	}
	if kind == 3 {
		t.columns = append(t.columns, synth.Column{Name: "BODY", Type: synth.CLOB})
	}
	spec.Columns = slices.Clone(t.columns)
	t.Table = m.CreateTable(spec)
	m.tables = append(m.tables, t)
}

func (m *model) newColumn() synth.Column {
	c := []synth.Column{text(""), number(4, 0), number(0, 0)}[m.random.IntN(3)]
	c.Name = fmt.Sprint("C", m.next())
	return c
}

// value draws from few values, so that rows become equal.
func (m *model) value(c synth.Column) any {
	switch n := m.random.IntN(3); {
	case n == 0:
		return nil
	case c.Type == synth.CLOB:
		return strings.Repeat(fmt.Sprint(m.next(), " "), 1+m.random.IntN(2)*1200)
	case c.Type == synth.Number:
		return n
	default:
		return fmt.Sprint("é", n)
	}
}

// step runs a transaction or a DDL statement.
func (m *model) step() {
	if m.random.IntN(8) == 0 {
		m.ddl(m.tables[m.random.IntN(len(m.tables))])
		return
	}
	s := m.Session()
	for range 1 + m.random.IntN(6) {
		m.statement(s, m.tables[m.random.IntN(len(m.tables))])
	}
	s.Commit()
}

func (m *model) statement(s *synth.Session, t *modelTable) {
	rows := slices.Clone(t.rows)
	m.random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	rows = rows[:min(len(rows), []int{1, 1, 3, 60}[m.random.IntN(4)])]
	switch roll := m.random.IntN(20); {
	case roll < 5 || len(rows) == 0:
		for range []int{1, 2, 25}[m.random.IntN(3)] {
			m.insertRow(s, t)
		}
	case roll < 8:
		for _, row := range rows {
			s.Delete(row.Row)
		}
		t.rows = slices.DeleteFunc(t.rows, func(row *modelRow) bool { return slices.Contains(rows, row) })
	case roll < 11:
		m.rotate(s, t, rows, "ID")
	case roll < 13:
		m.rotate(s, t, rows, "TAG")
	case roll < 14:
		mark := s.Savepoint()
		s.Delete(rows[0].Row)
		s.RollbackTo(mark)
	case roll < 15 && len(t.columns) < 9 && !t.isOrganized:
		m.addColumn(t, m.newColumn()) // which does not wait for the transaction
	default:
		for _, row := range rows {
			c := t.columns[2+m.random.IntN(len(t.columns)-2)]
			row.values[c.Name] = m.value(c)
			s.Update(row.Row, synth.Set{c.Name: row.values[c.Name]})
		}
	}
}

func (m *model) insertRow(s *synth.Session, t *modelTable) {
	row := &modelRow{values: synth.Set{}}
	for _, c := range t.columns {
		row.values[c.Name] = m.value(c)
		if c.Default != nil && row.values[c.Name] == nil {
			row.values[c.Name] = c.Default
		}
	}
	if !t.hasTwins {
		row.values["ID"], row.values["TAG"] = m.next(), fmt.Sprint(m.next())
	}
	row.Row = s.Insert(t.Table, t.valuesOf(row)...)
	t.rows = append(t.rows, row)
}

func (t *modelTable) valuesOf(row *modelRow) (values []any) {
	for _, c := range t.columns {
		values = append(values, row.values[c.Name])
	}
	return values
}

// rotate is one statement in which each row takes the next row's value of a unique column.
func (m *model) rotate(s *synth.Session, t *modelTable, rows []*modelRow, column string) {
	first := rows[0].values[column]
	for i, row := range rows {
		row.values[column] = first
		if i+1 < len(rows) {
			row.values[column] = rows[i+1].values[column]
		}
		if t.isOrganized && column == "ID" {
			s.Delete(row.Row)
			row.Row = s.Insert(t.Table, t.valuesOf(row)...)
		} else {
			s.Update(row.Row, synth.Set{column: row.values[column]})
		}
	}
}

func (m *model) addColumn(t *modelTable, c synth.Column) {
	t.AddColumn(c)
	t.columns = append(t.columns, c)
	for _, row := range t.rows {
		row.values[c.Name] = c.Default
	}
}

func (m *model) ddl(t *modelTable) {
	i := 2 + m.random.IntN(len(t.columns)-2)
	c := &t.columns[i]
	switch roll := m.random.IntN(11); {
	case roll == 0:
		t.Drop(m.random.IntN(2) == 0)
		m.tables = slices.DeleteFunc(m.tables, func(other *modelTable) bool { return other == t })
		m.create(m.random.IntN(5))
	case roll == 1:
		t.Rename(fmt.Sprint("T", m.next()))
	case roll == 2:
		t.Truncate()
		t.rows = nil
	case t.isOrganized || c.Type == synth.CLOB:
	case roll == 3:
		t.Move()
	case roll == 4 && t.logsAll && !t.hasTwins:
		if t.hasKey = !t.hasKey; t.hasKey {
			t.SetKey("ID")
		} else {
			t.SetKey()
		}
	case roll == 5 && len(t.columns) > 3:
		t.DropColumn(c.Name)
		t.columns = slices.Delete(t.columns, i, i+1)
	case roll == 6 && len(t.columns) > 3:
		t.SetUnused(c.Name)
		t.columns = slices.Delete(t.columns, i, i+1)
	case roll == 7:
		name := fmt.Sprint("C", m.next())
		t.RenameColumn(c.Name, name)
		for _, row := range t.rows {
			row.values[name] = row.values[c.Name]
		}
		c.Name = name
	case roll == 8 && c.Precision > 0:
		c.Precision = min(c.Precision+6, 38)
		t.ModifyColumn(synth.Column{Name: c.Name, Type: c.Type, Precision: c.Precision})
	case len(t.columns) < 9:
		added := m.newColumn()
		added.Default = m.value(added)
		m.addColumn(t, added)
	}
}

// addUniqueIndexes gives the replica's tables what a cutover would.
func (m *model) addUniqueIndexes() {
	for _, t := range m.tables {
		if !t.hasTwins {
			m.pg.Exec(fmt.Sprintf("CREATE UNIQUE INDEX IF NOT EXISTS tag_%d ON app.%s (tag)", t.Object(), t.Name()))
		}
	}
}

// check compares the replica with the model.
func (m *model) check() {
	m.t.Helper()
	m.must(m.difference())
	m.wantNothingHealed()
}

func (m *model) difference() error {
	names := slices.Clone(m.others)
	for _, t := range m.tables {
		names = append(names, strings.ToLower(t.Name()))
		var want []string
		for _, row := range t.rows {
			var cells []string
			for _, value := range t.valuesOf(row) {
				cells = append(cells, strings.ReplaceAll(fmt.Sprint(value), "<nil>", "NULL"))
			}
			want = append(want, strings.Join(cells, "|"))
		}
		got, err := m.pg.TryRows("SELECT " + m.selectList(t) + " FROM app." + t.Name())
		if err != nil {
			return err
		}
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s has %d rows and the model %d\nonly in the replica %.200q\nonly in the model %.200q",
				t.Name(), len(got), len(want), without(got, want), without(want, got))
		}
	}
	slices.Sort(names)
	if got := m.pg.Rows("SELECT tablename FROM pg_tables WHERE schemaname = 'app' ORDER BY 1"); !slices.Equal(got, names) {
		return fmt.Errorf("the replica has the tables %q, and the model %q", got, names)
	}
	return nil
}

func (m *model) selectList(t *modelTable) string {
	if !m.inAnyOrder {
		return "*"
	}
	var names []string
	for _, c := range t.columns {
		names = append(names, c.Name)
	}
	return strings.Join(names, ", ")
}

func (m *model) wantNothingHealed() {
	m.t.Helper()
	if log := m.log.String(); strings.Contains(log, `msg="the replica`) {
		m.t.Fatalf("rows have been healed, so the replica was wrong meanwhile:\n%s", log)
	}
}

func without(rows, others []string) []string {
	return slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return slices.Contains(others, row) })
}
