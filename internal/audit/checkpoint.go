package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/ringfence/ringfence/internal/keyring"
)

// Checkpoint commits to the first Size entries of one tenant's log.
type Checkpoint struct {
	Origin string    `json:"origin"`
	Size   int64     `json:"size"`
	Root   string    `json:"root" doc:"The Merkle tree's root, in base64."`
	At     time.Time `json:"at"`
	Note   string    `json:"note" doc:"The fields above as a signed note. Keep this where the database's operator cannot change it."`
	Key    string    `json:"key" doc:"The key that verifies the note: the origin, the key's id and an Ed25519 public key."`
	Keys   []string  `json:"keys,omitzero" doc:"That key, then the earlier ones that are not retired. Each has signed the note."`
}

// Checkpoint signs the tenant's tree, with every event that was committed before the call.
func (l *Log) Checkpoint(ctx context.Context, tenant int32) (Checkpoint, error) {
	if err := l.Seal(ctx); err != nil {
		return Checkpoint{}, err
	}
	t, err := treeOf(ctx, l.pool, tenant)
	if err != nil {
		return Checkpoint{}, err
	}
	var name string
	if err := l.pool.QueryRow(ctx, `select name from tenants where id = $1`, tenant).Scan(&name); err != nil {
		return Checkpoint{}, err
	}
	ring, err := keyring.Load(ctx, l.pool)
	if err != nil {
		return Checkpoint{}, err
	}
	// A key's name may hold no space and no plus sign.
	return sign(ring.For(keyring.Checkpoint).Live(), "ringfence/"+strings.ReplaceAll(url.QueryEscape(name), "+", "%20"), t)
}

// sign has every key sign, so that whoever kept an earlier one can go on verifying.
func sign(keys keyring.Ring, origin string, t *tree) (Checkpoint, error) {
	signers, public, err := noteKeys(keys, origin)
	if err != nil {
		return Checkpoint{}, err
	}
	c := Checkpoint{Origin: origin, Size: t.size, Root: t.root().String(), At: time.Now().UTC().Truncate(time.Second), Key: public[0], Keys: public}
	signed, err := note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n%s\n", c.Origin, c.Size, c.Root, c.At.Format(time.RFC3339))}, signers...)
	c.Note = string(signed)
	return c, err
}

func noteKeys(keys keyring.Ring, origin string) (signers []note.Signer, public []string, err error) {
	for _, k := range keys {
		private, verifier, err := note.GenerateKey(bytes.NewReader(k.Secret), origin)
		if err != nil {
			return nil, nil, err
		}
		signer, err := note.NewSigner(private)
		if err != nil {
			return nil, nil, err
		}
		signers, public = append(signers, signer), append(public, verifier)
	}
	return signers, public, nil
}

// KeysEver returns every key that has signed a log's checkpoints. Retired ones are included, since a checkpoint
// that a reviewer has kept since before a key leaked is as good as it was.
func (l *Log) KeysEver(ctx context.Context, origin string) ([]string, error) {
	ring, err := keyring.Load(ctx, l.pool)
	if err != nil {
		return nil, err
	}
	_, public, err := noteKeys(ring.For(keyring.Checkpoint), origin)
	return public, err
}

var lineEnd = regexp.MustCompile(`[ \t\r]+\n`)

// OpenCheckpoint reads a signed note, which must have been signed by one of the keys for that key's own log.
func OpenCheckpoint(signed string, keys ...string) (Checkpoint, error) {
	// A note that has been through an e-mail or a form is still the same note.
	signed = strings.TrimSpace(lineEnd.ReplaceAllString(signed, "\n")) + "\n"
	for _, key := range keys {
		verifier, err := note.NewVerifier(strings.TrimSpace(key))
		if err != nil {
			return Checkpoint{}, errors.New("cannot be checked, since a key is not of the form ORIGIN+ID+KEY")
		}
		n, err := note.Open([]byte(signed), note.VerifierList(verifier))
		if _, other := errors.AsType[*note.UnverifiedNoteError](err); other {
			continue
		} else if err != nil {
			return Checkpoint{}, fmt.Errorf("is damaged or forged: %w", err)
		}
		c, lines := Checkpoint{Origin: verifier.Name(), Note: signed, Key: key}, strings.Split(n.Text, "\n")
		if len(lines) < 5 || lines[0] != c.Origin {
			return Checkpoint{}, errors.New("is not a checkpoint of that key's log")
		}
		c.Root = lines[2]
		_, badRoot := tlog.ParseHash(c.Root)
		c.Size, err = strconv.ParseInt(lines[1], 10, 64)
		if errors.Join(err, badRoot, c.At.UnmarshalText([]byte(lines[3]))) != nil {
			return Checkpoint{}, errors.New("is not a checkpoint")
		}
		return c, nil
	}
	return Checkpoint{}, errors.New("was not signed by the key")
}
