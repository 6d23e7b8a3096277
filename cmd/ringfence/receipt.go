package main

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"github.com/ringfence/ringfence/compartments/token"
	"github.com/ringfence/ringfence/internal/textfile"
)

type receiptVerifyCommand struct {
	Receipt string `arg:"" type:"existingfile" help:"A file that holds the signed receipt, or a reply with one."`
	Keys    string `required:"" type:"existingfile" placeholder:"FILE" help:"The reply of GET /v1/receipt-keys."`
}

func (c *receiptVerifyCommand) Run() error {
	keySet, keysErr := textfile.Read(c.Keys)
	receipt, err := textfile.Read(c.Receipt)
	if err := errors.Join(keysErr, err); err != nil {
		return err
	}
	var keys token.Keys
	if err := json.Unmarshal(keySet, &keys); err != nil {
		return fmt.Errorf("--keys is not a JSON key set: %w", err)
	}
	var reply struct {
		Receipt string `json:"receipt"`
	}
	if json.Unmarshal(receipt, &reply) != nil {
		reply.Receipt = strings.Trim(string(receipt), "\" \t\r\n")
	}
	payload, err := keys.Open(reply.Receipt)
	if err != nil {
		return fmt.Errorf("the receipt does not verify: %w", err)
	}
	_, err = fmt.Printf("%s\n", payload)
	return err
}
