// Package sink defines where messages go. Its subpackages deliver them.
package sink

import (
	"context"
	"encoding/json"

	"redoflow/internal/message"
	"redoflow/internal/target"
)

// Sink delivers messages, and says which of them are durable. One goroutine calls its methods.
//
// A checkpoint holds the reader's state at some position, with the Mark that the sink gave there.
// It is saved only once Durable has reached that position. A run starts from the newest checkpoint
// at or before the position that Open returns, and produces the same messages as the first time.
type Sink interface {
	// Open waits until messages are wanted and says which. It is called again after a Rewind.
	Open(ctx context.Context, saved target.Saved) (target.Start, error)
	// Write takes the next batch, blocking while the receiver is slow. It keeps no reference to it.
	// A batch may have Commits and no message.
	Write(ctx context.Context, batch *message.Batch) error
	// Flush sends what is buffered on its way. It is called when no more output is ready, and at
	// least every 100 ms while idle, which is when a sink can report a Rewind or a failure.
	Flush(ctx context.Context) error
	// Mark is called between transactions when a checkpoint is due. A sink that can make all that was
	// written durable does so first. The result is saved with the checkpoint, and may be nil.
	Mark(ctx context.Context) (json.RawMessage, error)
	// Durable returns the position up to which messages will not be lost or asked for again.
	Durable() message.Position
	// Drain blocks until all that was written is durable. A run that reaches the end of its logs
	// calls it last.
	Drain(ctx context.Context) error
	// Close releases the sink. After a failure or a signal, the last transaction may be unfinished.
	Close() error
}
