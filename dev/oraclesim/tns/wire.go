package tns

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A packet is its length (2 bytes), a checksum (2), its type, flags, a checksum (2), and a body.
const (
	packetConnect  = 1
	packetAccept   = 2
	packetRefuse   = 4
	packetRedirect = 5
	packetData     = 6 // its body is 2 bytes of flags and a stretch of the stream of messages
	packetMarker   = 12

	headerBytes = 8
	packetBytes = 8192 // the session data unit

	flagEndOfFile = 0x40

	markerBreak = 1
	markerReset = 2
)

// A string of bytes is its length in one byte and itself. A long one is chunked, and an empty chunk ends it.
const (
	longestShort = 0xFC
	chunked      = 0xFE
	chunkBytes   = 0x7FFF
)

func readPacket(from io.Reader) (kind byte, body []byte, err error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return 0, nil, err
	}
	length := int(binary.BigEndian.Uint16(header[:]))
	if length < headerBytes {
		return 0, nil, fmt.Errorf("a packet of %d bytes", length)
	}
	body = make([]byte, length-headerBytes)
	_, err = io.ReadFull(from, body)
	return header[4], body, err
}

func appendPacket(dst []byte, kind byte, body ...[]byte) []byte {
	whole := slices.Concat(body...)
	dst = binary.BigEndian.AppendUint16(dst, uint16(headerBytes+len(whole)))
	dst = append(dst, 0, 0, kind, 0, 0, 0)
	return append(dst, whole...)
}

// reader reads messages, which run on from one data packet to the next. It keeps its first error and
// gives zeros after it, so that a caller checks once.
type reader struct {
	from   io.Reader
	unread []byte
	err    error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// fill waits for more of the stream. It passes over markers: a call cannot be interrupted.
func (r *reader) fill() {
	kind, body, err := readPacket(r.from)
	switch {
	case err != nil:
		r.err = err
	case kind == packetMarker:
	case kind != packetData || len(body) < 2:
		r.err = errors.New("a data packet was expected")
	case body[1]&flagEndOfFile != 0:
		r.err = io.EOF
	default:
		r.unread = append(r.unread, body[2:]...)
	}
}

// take returns the next n bytes, or nil after an error.
func (r *reader) take(n int) []byte {
	for r.err == nil && len(r.unread) < n {
		r.fill()
	}
	if r.err != nil {
		return nil
	}
	taken := r.unread[:n:n]
	r.unread = r.unread[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

// flag reads the byte that says whether an optional argument follows later.
func (r *reader) flag() bool { return r.byte() != 0 }

// int reads a number: its length, and then that many bytes with the highest first.
func (r *reader) int() int {
	length := int(r.byte())
	if length > 7 {
		r.fail("a number of %d bytes", length)
	}
	n := 0
	for _, b := range r.take(length) {
		n = n<<8 | int(b)
	}
	return n
}

// skip passes over numbers, and over flags that are not set.
func (r *reader) skip(numbers int) {
	for range numbers {
		r.int()
	}
}

// bytes reads a string of bytes. An empty one is nil, as it is NULL to Oracle.
func (r *reader) bytes() []byte {
	switch length := r.byte(); length {
	case 0:
		return nil
	case chunked:
		var whole []byte
		for length := r.int(); length > 0; length = r.int() {
			whole = append(whole, r.take(length)...)
		}
		return whole
	default:
		return r.take(int(length))
	}
}

// counted reads a length and, unless that is 0, a string of bytes.
func (r *reader) counted() []byte {
	if r.int() == 0 {
		return nil
	}
	return r.bytes()
}

// writer builds the messages of one answer.
type writer struct{ data, cut []byte }

func (w *writer) raw(b ...byte) { w.data = append(w.data, b...) }

func (w *writer) ints(numbers ...int) {
	for _, n := range numbers {
		digits := bytes.TrimLeft(binary.BigEndian.AppendUint64(nil, uint64(n)), "\x00")
		w.raw(byte(len(digits)))
		w.raw(digits...)
	}
}

// zeros writes numbers or single bytes that are 0, which look alike.
func (w *writer) zeros(n int) { w.raw(make([]byte, n)...) }

func (w *writer) bytes(b []byte) {
	if len(b) <= longestShort {
		w.raw(byte(len(b)))
		w.raw(b...)
		return
	}
	w.raw(chunked)
	for chunk := range slices.Chunk(b, chunkBytes) {
		w.ints(len(chunk))
		w.raw(chunk...)
	}
	w.ints(0)
}

func (w *writer) counted(b []byte) {
	w.ints(len(b))
	if len(b) > 0 {
		w.bytes(b)
	}
}

func (w *writer) property(key, value string, flags int) {
	w.counted([]byte(key))
	w.counted([]byte(value))
	w.ints(flags)
}

// packets cuts the answer into data packets, which are valid until the next call.
func (w *writer) packets() []byte {
	w.cut = w.cut[:0]
	for part := range slices.Chunk(w.data, packetBytes-headerBytes-2) {
		w.cut = appendPacket(w.cut, packetData, []byte{0, 0}, part)
	}
	return w.cut
}
