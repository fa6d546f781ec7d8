// Runs queries as Grafana's ClickHouse data source does: clickhouse-go over HTTP, through database/sql.
//
// grafanadriver HOST:PORT reads a JSON list of queries, and writes a list of their answers.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"log"
	"os"
	"reflect"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

type answer struct {
	Columns []string `json:"columns"`
	Rows    int      `json:"rows"`
	Error   string   `json:"error"`
}

func ask(db *sql.DB, query string, found *answer) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	var cells []any
	for _, column := range columns {
		found.Columns = append(found.Columns, column.Name())
		cells = append(cells, reflect.New(column.ScanType()).Interface())
	}
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return err
		}
		found.Rows++
	}
	return rows.Err()
}

func main() {
	db := clickhouse.OpenDB(&clickhouse.Options{
		Addr:        []string{os.Args[1]},
		Protocol:    clickhouse.HTTP,
		Auth:        clickhouse.Auth{Database: "spanlane", Username: "grafana", Password: os.Getenv("SPANLANE_API_KEY")},
		Compression: &clickhouse.Compression{Method: clickhouse.CompressionGZIP},
	})
	if err := db.Ping(); err != nil {
		log.Fatal(err)
	}
	var queries []string
	if err := json.NewDecoder(os.Stdin).Decode(&queries); err != nil {
		log.Fatal(err)
	}
	answers := make([]answer, len(queries))
	for i, query := range queries {
		if err := ask(db, query, &answers[i]); err != nil {
			answers[i].Error = err.Error()
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(answers); err != nil {
		log.Fatal(err)
	}
}
