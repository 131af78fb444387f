// Package openai gets embeddings from OpenAI or a compatible server.
package openai

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/agent99/agent99/internal/secret"
)

// Embedder calls one model.
type Embedder struct {
	service sdk.EmbeddingService
	model   string
}

// New builds the service directly, because the SDK's client would take a URL, keys and headers from
// the environment and send them to whichever server is configured.
func New(baseURL, model string, key secret.Value) *Embedder {
	options := []option.RequestOption{option.WithBaseURL(baseURL)}
	if key != "" {
		options = append(options, option.WithAPIKey(string(key)))
	}
	return &Embedder{service: sdk.NewEmbeddingService(options...), model: model}
}

// Embed returns one embedding for each text, in order. The SDK retries twice.
func (e *Embedder) Embed(ctx context.Context, texts []string) ([][]float64, error) {
	response, err := e.service.New(ctx, sdk.EmbeddingNewParams{
		Model: e.model, Input: sdk.EmbeddingNewParamsInputUnion{OfArrayOfStrings: texts},
		EncodingFormat: sdk.EmbeddingNewParamsEncodingFormatFloat,
	})
	if refusal, ok := errors.AsType[*sdk.Error](err); ok {
		// The body is left out, as servers quote the key in it.
		return nil, fmt.Errorf("the embedding server answered %d %s: check memory.base_url, memory.model and memory.api_key",
			refusal.StatusCode, http.StatusText(refusal.StatusCode))
	}
	if err != nil {
		return nil, fmt.Errorf("call the embedding server: %w", err)
	}
	embeddings := make([][]float64, len(texts))
	if response != nil {
		for _, item := range response.Data {
			if item.Index >= 0 && item.Index < int64(len(texts)) {
				embeddings[item.Index] = item.Embedding
			}
		}
	}
	for i, embedding := range embeddings {
		if len(embedding) == 0 {
			return nil, fmt.Errorf("the embedding server sent nothing for text %d of %d: check that memory.model is an embedding model", i+1, len(texts))
		}
	}
	return embeddings, nil
}
