package txn

import "redoflow/internal/memory"

// Place is where an entry lies in its transaction. Places compare in log order.
type Place uint64

// Reader steps through the entries of a transaction. The zero Reader is ready for Reset.
type Reader struct {
	txn        *Txn
	chunk, end int // the chunk that data belongs to, and the one to stop at
	data       []byte
	at, last   int // the offsets in data of the next entry and of the last one read
	scratch    []byte
}

// Reset points the Reader at the start of a run of chunks.
func (r *Reader) Reset(t *Txn, chunks Range) {
	*r = Reader{txn: t, chunk: chunks.From - 1, end: chunks.To, scratch: r.scratch}
}

// Next reads the next entry into e, and reports whether there was one.
func (r *Reader) Next(e *Entry) (bool, error) {
	for r.at == len(r.data) {
		if r.chunk+1 >= r.end {
			return false, nil
		}
		if err := r.load(r.chunk + 1); err != nil {
			return false, err
		}
	}
	r.last = r.at
	r.at += e.decode(r.data[r.at:])
	return true, nil
}

// Borrowed reports whether the last entry was read from disk. Its bytes then last only until the
// next call; otherwise they last as long as the transaction.
func (r *Reader) Borrowed() bool { return r.txn.chunks[r.chunk].buf == nil }

// Place returns the place of the last entry that Next read.
func (r *Reader) Place() Place { return Place(r.chunk)<<32 | Place(r.last) }

// At reads the entry at a place into e.
func (r *Reader) At(p Place, e *Entry) error {
	if chunk := int(p >> 32); chunk != r.chunk || r.data == nil {
		if err := r.load(chunk); err != nil {
			return err
		}
	}
	e.decode(r.data[uint32(p):])
	return nil
}

func (r *Reader) load(chunk int) error {
	data, err := r.txn.chunks[chunk].bytes(&r.scratch)
	if err != nil {
		data = nil
	}
	r.chunk = chunk
	r.data, r.at = data, 0
	return err
}

// Each calls visit with every entry of t, in order. The entry is valid only during the call.
func (t *Txn) Each(visit func(*Entry)) error {
	var r Reader
	var e Entry
	r.Reset(t, t.All())
	for {
		if ok, err := r.Next(&e); !ok {
			return err
		}
		visit(&e)
	}
}

// Prefetch starts to bring the first entries of a closed transaction into this core's cache.
func (t *Txn) Prefetch() {
	left := 16 << 10
	for i := 0; i < len(t.chunks) && left > 0; i++ {
		buf := t.chunks[i].buf
		memory.Prefetch(buf[:min(len(buf), left)])
		left -= len(buf)
	}
}

// Has reports whether something is true of any entry of a closed transaction.
func (t *Txn) Has(is func(*Entry) bool) (bool, error) {
	var reader Reader
	var entry Entry
	reader.Reset(t, t.All())
	for {
		more, err := reader.Next(&entry)
		if !more || is(&entry) {
			return more, err
		}
	}
}
