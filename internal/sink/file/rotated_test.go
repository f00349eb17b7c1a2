package file_test

import (
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"slices"
	"testing"

	"redoflow/internal/sink/sinktest"
	"redoflow/internal/vfs"
)

// backUp returns a function that puts the state back as it is now.
func (r *rig) backUp() (restore func()) {
	checkpoints, journal := slices.Clone(r.pipeline.Checkpoints), r.read("../state/journal")
	return func() {
		r.pipeline.Checkpoints = slices.Clone(checkpoints)
		r.write("../state/journal", os.O_TRUNC, string(journal))
	}
}

func (r *rig) rename(from, to string) { r.must(r.FS.Rename(r.path(from), r.path(to))) }

func TestAnOlderStateBesideLaterRotatedFiles(t *testing.T) {
	half := sinktest.Stream(7, 20)
	for _, name := range []string{"o", "o.gz"} {
		for how, prepare := range map[string]func(*rig){
			"both rotated":     func(*rig) {},
			"own file is back": func(r *rig) { r.rename(name+".2", name) },
			"own file is gone": func(r *rig) { r.must(r.FS.Remove(r.path(name + ".2"))) },
		} {
			for _, hot := range []bool{false, true} {
				if hot && how == "own file is gone" {
					continue // that stops as after any crash
				}
				t.Run(name+" "+how, func(t *testing.T) {
					r := namedRig(t, name)
					r.must(r.run(stream[:checkpointed]))
					if hot {
						r.killAfter(stream[:written])
					}
					restoreOlder := r.backUp()
					r.must(r.run(half))
					r.rename(name, name+".2")
					r.must(r.run(stream))
					r.rename(name, name+".1")
					restoreOlder()
					prepare(r)
					r.refuses(stream, "it does not know of "+r.path(name+".1"), true)

					// The consent outlasts a stop that comes before the run has caught up.
					r.reset()
					r.must(r.run(sinktest.Stream(7, 22)))
					r.must(r.run(stream))
					if !bytes.HasSuffix(r.read(name), []byte(lines(stream[len(half):]))) {
						t.Error("the output lacks messages")
					}
				})
			}
		}
	}
}

func TestARotatedFileThatWasPackedIsSeen(t *testing.T) {
	r := memRig(t, "o")
	r.must(r.run(stream[:checkpointed]))
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(lines(stream[checkpointed:])))
	r.must(err)
	r.must(w.Close())
	r.write("o-20260102.gz", 0, packed.String())
	r.refuses(stream, "it does not know of", true)
}

func TestFilesThatShowNoNewerState(t *testing.T) {
	t.Run("an earlier stream's, and another target's", func(t *testing.T) {
		r := memRig(t, "o")
		r.write("o.1", 0, lines(stream[:written]))
		r.must(r.run(stream[:checkpointed]))
		r.write("o.debezium", 0, lines(stream))
		r.must(r.run(stream))
		r.expect(r.read("o"), lines(stream), "")
	})
	t.Run("an unfinished line", func(t *testing.T) {
		r := killedRig(t, "o", stream)
		r.write("o", os.O_APPEND, `{"c_scn":9999,"c_idx":1,`)
		r.rename("o", "o.1")
		r.killAfter(nil)
		r.must(r.run(stream))
		r.expect(r.read("o"), lines(stream[written:]), "is gone")
	})
}

func TestAResetAfterARotationAndAKill(t *testing.T) {
	half := sinktest.Stream(7, 20)
	for _, name := range []string{"o", "o.gz"} {
		for how, messages := range map[string][]sinktest.Message{"renamed": withoutPositions(stream), "removed": stream} {
			r := namedRig(t, name)
			r.must(r.run(messages[:len(half)]))
			r.rename(name, name+".1")
			if how == "removed" {
				r.must(r.FS.Remove(r.path(name + ".1")))
			}
			had := len(sinktest.Stream(7, 22))
			r.killAfter(messages[:had])
			r.pipeline.Numbering.Digest = "new"
			r.refuses(respell(messages), "Run once as before", false)
			r.reset()
			r.must(r.run(respell(messages)))
			r.expect(r.read(name), lines(messages[len(half):had])+lines(respell(messages)[len(half):]), "may repeat")
		}
	}
}

func TestAnOlderStateWhoseNumberedFilesWereTaken(t *testing.T) {
	for _, kept := range []int{0, 1} {
		r := memRig(t, "o%i")
		r.MaxSize = 1000
		r.must(r.run(stream[:2]))
		restore := r.backUp()
		r.must(r.run(stream))
		restore()
		names := r.names()
		for _, name := range names[kept : len(names)-1] {
			r.must(r.FS.Remove(r.path(name)))
		}
		r.refuses(stream, "the state is an older copy", true)
		before := string(r.read(r.names()...))
		r.reset()
		r.must(r.run(respell(stream)))
		r.expect(r.read(r.names()...), before+lines(respell(stream)[2:]), "may repeat")
	}
}

// beforeOpen acts once, just before a file is opened with a flag.
type beforeOpen struct {
	vfs.FS
	flag int
	act  func()
}

func (b *beforeOpen) OpenFile(name string, flag int, perm fs.FileMode) (vfs.File, error) {
	if act := b.act; act != nil && flag == b.flag {
		b.act = nil
		act()
	}
	return b.FS.OpenFile(name, flag, perm)
}

func TestARotationJustAfterARestartHasLookedAtTheFile(t *testing.T) {
	const toGoOn, toRewrite = os.O_RDWR | os.O_CREATE | os.O_APPEND, os.O_WRONLY
	for _, flag := range []int{toGoOn, toRewrite} {
		for _, creates := range []bool{false, true} {
			r := killedRig(t, "o", stream)
			r.FS = &beforeOpen{r.FS, flag, func() {
				if r.rename("o", "o.1"); creates {
					r.write("o", 0, "")
				}
			}}
			r.must(r.run(stream))
			r.expect(r.read("o.1", "o"), lines(stream), "was moved")
		}
	}
}

// The kill comes before the journal knows that the file has content, so only its size shows the rotation.
func TestARotationJustAfterARestartHasLookedAtAFirstWrite(t *testing.T) {
	r := memRig(t, "o")
	r.must(r.run(nil))
	disk := r.FS
	var restore func()
	r.FS = &afterWrite{disk, func() { restore = r.backUp() }}
	r.killAfter(stream[:4])
	r.FS = disk
	restore()
	r.FS = &beforeOpen{disk, os.O_RDWR | os.O_CREATE | os.O_APPEND, func() { r.rename("o", "o.1") }}
	r.must(r.run(stream))
	r.expect(r.read("o.1", "o"), lines(stream), "was moved")
}

// afterWrite acts after each write to a file that is open for appending.
type afterWrite struct {
	vfs.FS
	act func()
}

func (a *afterWrite) OpenFile(name string, flag int, perm fs.FileMode) (vfs.File, error) {
	f, err := a.FS.OpenFile(name, flag, perm)
	if err != nil || flag&os.O_APPEND == 0 {
		return f, err
	}
	return watchedFile{f, a.act}, nil
}

type watchedFile struct {
	vfs.File
	act func()
}

func (w watchedFile) Write(data []byte) (int, error) {
	defer w.act()
	return w.File.Write(data)
}
