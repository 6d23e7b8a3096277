package main

type reviewerCommands struct{}
