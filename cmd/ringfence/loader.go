package main

type loaderCommands struct{}
