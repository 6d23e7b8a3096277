package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"
	"github.com/alecthomas/kong"

	"github.com/ringfence/ringfence/internal/textfile"
)

// ageMagic begins every file in age's format.
const ageMagic = "age-encryption.org/"

type encryptFlags struct {
	Recipient  []string `xor:"encryption" placeholder:"KEY" help:"Encrypt to this age public key (age1...); may be repeated."`
	Passphrase string   `xor:"encryption" placeholder:"SECRET" help:"Encrypt with this passphrase."`
}

func (f encryptFlags) encrypts() bool { return f.Passphrase != "" || len(f.Recipient) > 0 }

func (f encryptFlags) recipients() ([]age.Recipient, error) {
	if f.Passphrase != "" {
		one, err := age.NewScryptRecipient(f.Passphrase)
		return []age.Recipient{one}, err
	}
	all, err := age.ParseRecipients(strings.NewReader(strings.Join(f.Recipient, "\n"))) //nolint:staticcheck // its successor refuses the keys that age-keygen has long made
	if err != nil {                                                                     // its words could repeat a private key that was given by mistake
		return nil, errors.New("--recipient must be an age public key, which begins with age1")
	}
	return all, nil
}

// encrypt gives write a writer that encrypts, if the flags ask for that.
func (f encryptFlags) encrypt(to io.Writer, write func(io.Writer) error) error {
	if !f.encrypts() {
		return write(to)
	}
	recipients, err := f.recipients()
	if err != nil {
		return err
	}
	encrypted, err := age.Encrypt(to, recipients...)
	if err != nil {
		return err
	}
	if err := write(encrypted); err != nil {
		return err
	}
	return encrypted.Close()
}

type decryptFlags struct {
	Identity   kong.FileContentFlag `placeholder:"FILE" help:"The age private key for files that were encrypted to a recipient."`
	Passphrase string               `placeholder:"SECRET" help:"The passphrase for files that were encrypted with one."`
}

// decrypt returns a file's plain bytes, whether or not it is encrypted. With a passphrase, it must be.
func (f decryptFlags) decrypt(what string, file io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(file)
	if start, _ := buffered.Peek(len(ageMagic)); string(start) != ageMagic {
		if f.Passphrase != "" { // or a forgery could stand in for a file that the passphrase vouches for
			return nil, fmt.Errorf("%s is not encrypted, though a passphrase was given; if that is as it should be, give none", what)
		}
		return buffered, nil
	}
	var identities []age.Identity
	if f.Identity != nil {
		var err error
		if identities, err = age.ParseIdentities(textfile.Reader(bytes.NewReader(f.Identity))); err != nil {
			return nil, errors.New("--identity must be a file of age private keys, as age-keygen writes")
		}
	}
	if f.Passphrase != "" {
		one, err := age.NewScryptIdentity(f.Passphrase)
		if err != nil {
			return nil, err
		}
		identities = append(identities, one)
	}
	if identities == nil {
		return nil, fmt.Errorf("%s is encrypted: give --identity or --passphrase", what)
	}
	plain, err := age.Decrypt(buffered, identities...)
	if err != nil {
		return nil, fmt.Errorf("decrypt %s: %w", what, err)
	}
	return plain, nil
}
