package main

import (
	"encoding/json/v2"
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/ringfence/ringfence/compartments/token"
)

type receiptVerifyCommand struct {
	Receipt kong.FileContentFlag `arg:"" help:"A file that holds the signed receipt, or a reply with one."`
	Keys    kong.FileContentFlag `required:"" placeholder:"FILE" help:"The reply of GET /v1/receipt-keys."`
}

func (c *receiptVerifyCommand) Run() error {
	var keys token.Keys
	if err := json.Unmarshal(c.Keys, &keys); err != nil {
		return fmt.Errorf("--keys is not a JSON key set: %w", err)
	}
	var reply struct {
		Receipt string `json:"receipt"`
	}
	if json.Unmarshal(c.Receipt, &reply) != nil {
		reply.Receipt = strings.Trim(string(c.Receipt), "\ufeff\" \t\r\n")
	}
	payload, err := keys.Open(reply.Receipt)
	if err != nil {
		return fmt.Errorf("the receipt does not verify: %w", err)
	}
	_, err = fmt.Printf("%s\n", payload)
	return err
}
