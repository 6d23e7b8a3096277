package dump

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// A dump is the magic line and a Zstandard stream of frames. A frame is its length in four bytes, its payload, and the
// SHA-256 of the frame before's hash and this payload. An empty frame ends a section.
const (
	magic    = "ringfence-backup-1\n"
	maxFrame = 1 << 20
)

// ErrDamaged refuses a dump that is not as it was written.
var ErrDamaged = errors.New("the backup is damaged or cut short")

type chain [sha256.Size]byte

func (c *chain) add(payload []byte) []byte {
	h := sha256.New()
	h.Write(c[:])
	h.Write(payload)
	return h.Sum(c[:0])
}

// Writer writes a dump. It must be closed.
type Writer struct {
	out   *zstd.Encoder
	chain chain
}

// NewWriter begins a dump.
func NewWriter(w io.Writer) (*Writer, error) {
	if _, err := io.WriteString(w, magic); err != nil {
		return nil, err
	}
	out, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	return &Writer{out: out}, err
}

// Close writes what is left.
func (w *Writer) Close() error { return w.out.Close() }

// Value writes a section of JSON.
func (w *Writer) Value(v any) error {
	return w.section(func(to io.Writer) error { return json.MarshalWrite(to, v, json.Deterministic(true)) })
}

func (w *Writer) section(write func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(framer{w}, maxFrame)
	if err := write(buffer); err != nil {
		return err
	}
	if err := buffer.Flush(); err != nil {
		return err
	}
	return w.frame(nil)
}

func (w *Writer) frame(payload []byte) error {
	for _, part := range [][]byte{binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload, w.chain.add(payload)} {
		if _, err := w.out.Write(part); err != nil {
			return err
		}
	}
	return nil
}

type framer struct{ *Writer }

func (f framer) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		payload := p[n:min(n+maxFrame, len(p))]
		err, n = f.frame(payload), n+len(payload)
	}
	return n, err
}

// Reader reads a dump. It passes on no byte before checking it. It must be closed.
type Reader struct {
	in     *zstd.Decoder
	chain  chain
	buffer []byte
}

// NewReader begins reading a dump.
func NewReader(r io.Reader) (*Reader, error) {
	first := make([]byte, len(magic))
	if _, err := io.ReadFull(r, first); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("read the backup: %w", err)
	}
	if string(first) != magic {
		return nil, errors.New("this is not a Ringfence backup, or is one in a later format")
	}
	in, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(64<<20))
	return &Reader{in: in, buffer: make([]byte, maxFrame+sha256.Size)}, err
}

// Close frees the reader's memory.
func (r *Reader) Close() { r.in.Close() }

// Value reads a section of JSON.
func (r *Reader) Value(into any) error {
	return r.section(func(from io.Reader) error { return json.UnmarshalRead(from, into) })
}

// section gives damage as the cause, whatever read makes of it.
func (r *Reader) section(read func(io.Reader) error) error {
	s := &section{Reader: r}
	err := read(s)
	if err == nil {
		_, _ = io.Copy(io.Discard, s)
	}
	if s.err != nil && !errors.Is(s.err, io.EOF) {
		return s.err
	}
	return err
}

func (r *Reader) frame() ([]byte, error) {
	if _, err := io.ReadFull(r.in, r.buffer[:4]); err != nil {
		return nil, damaged(err)
	}
	size := binary.BigEndian.Uint32(r.buffer)
	if size > maxFrame {
		return nil, ErrDamaged
	}
	frame := r.buffer[:size+sha256.Size]
	if _, err := io.ReadFull(r.in, frame); err != nil {
		return nil, damaged(err)
	}
	if !bytes.Equal(r.chain.add(frame[:size]), frame[size:]) {
		return nil, ErrDamaged
	}
	if size == 0 {
		return nil, io.EOF
	}
	return frame[:size], nil
}

// damaged does not wrap its cause, which may be io.EOF and must not be taken for the end of a section.
func damaged(cause error) error { return fmt.Errorf("%w (%s)", ErrDamaged, cause.Error()) }

// end checks that the dump stops here.
func (r *Reader) end() error {
	switch _, err := io.ReadFull(r.in, r.buffer[:1]); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return damaged(err)
	}
	return ErrDamaged
}

type section struct {
	*Reader
	rest []byte
	err  error
}

func (s *section) Read(p []byte) (int, error) {
	if len(s.rest) == 0 && s.err == nil {
		s.rest, s.err = s.frame()
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, s.err
}
