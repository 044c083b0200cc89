// Package resilyaml reads a [resil.Config] from YAML or .properties files, such as the
// application.yml of a Spring service that uses Resilience4j.
//
// Settings stand under the top-level key resilience4j or resil. Profiles, imports, placeholders
// and environment overrides work as they do in Spring Boot. Unlike Spring, the loader refuses a
// key that it does not know, and it reports every mistake in one error, a line for each.
//
// # Imports
//
// In spring.config.import,
//
//   - "more.yml", "more.properties", ".env[.properties]" reads a file beside the importing one.
//   - "classpath:more.yml" reads one beside the file given to Load.
//   - "file:./more.yml" reads one in the working directory.
//   - "conf/", "conf/*/" reads the application files in a folder, or in each of its folders.
//   - "configtree:/run/secrets/" reads a property from each file; a file that is no setting is read
//     only if a placeholder names it.
//   - "env:NAME", "env:NAME[.yml]" reads a variable that holds a whole file.
//
// A missing source is an error unless it starts with "optional:". As in Spring, an import's profile
// file (more-prod.yml) wins over later imports, later documents and application-prod.yml.
//
// # Built-in names of errors
//
// A list of errors may have these names with no Go code. A name given to [resil.NewRegistry] wins
// over them.
//
//   - context.Canceled and context.DeadlineExceeded.
//   - io.EOF, io.ErrUnexpectedEOF and io.ErrClosedPipe.
//   - ErrExist, ErrNotExist and ErrPermission, of fs or os; and os.ErrDeadlineExceeded.
//   - sql.ErrNoRows, sql.ErrTxDone and sql.ErrConnDone.
//   - net.ErrClosed and errors.ErrUnsupported.
//   - ErrCircuitOpen, ErrRateLimited, ErrBulkheadFull, ErrThrottled, ErrTimeout and
//     ErrMaxRetriesExceeded, of resil.
//
// So may these Java classes, with or without their package. Each is followed by what it matches.
//
//   - Throwable, Exception, RuntimeException: every error.
//   - IOException, UncheckedIOException, ResourceAccessException, WebClientRequestException:
//     network, file and system errors, an early end of input, and an http.Client's failed exchange;
//     not a cancellation.
//   - ConnectException, HttpConnectTimeoutException: a connection that could not be made; one that
//     timed out.
//   - SocketException: a connection that could not be made, or that broke.
//   - SocketTimeoutException, HttpTimeoutException, InterruptedIOException: a timeout met by
//     network code.
//   - TimeoutException: that, resil.ErrTimeout or context.DeadlineExceeded.
//   - UnknownHostException, NoRouteToHostException, BindException: a *net.DNSError; an unreachable
//     host or network; a local address that cannot be had.
//   - SSLException, SSLHandshakeException: an untrusted certificate, a TLS alert, or a peer without
//     TLS.
//   - EOFException, ClosedChannelException: io.EOF or io.ErrUnexpectedEOF; net.ErrClosed.
//   - FileNotFoundException, NoSuchFileException: fs.ErrNotExist.
//   - CancellationException, InterruptedException: context.Canceled.
//   - UnsupportedOperationException: errors.ErrUnsupported.
//   - NumberFormatException, DateTimeParseException, MalformedURLException, URISyntaxException: the
//     parsing errors of strconv, time and net/url.
//   - HttpClientErrorException, HttpServerErrorException: status 400 to 499; 500 to 599.
//   - HttpStatusCodeException, RestClientResponseException, WebClientResponseException: status 400
//     to 599.
//   - FeignException, RestClientException, WebClientException: any status error, or an IOException.
//   - RetryableException: an IOException, or a status error that asks for a wait.
//   - CallNotPermittedException, RequestNotPermitted, BulkheadFullException,
//     MaxRetriesExceededException: resil.ErrCircuitOpen, ErrRateLimited, ErrBulkheadFull,
//     ErrMaxRetriesExceeded.
//   - IllegalArgumentException, IllegalStateException, NullPointerException and the JDK's others
//     that have no Go meaning: nothing.
//
// A nested class needs its full name, with $ or a dot: feign.FeignException$FeignServerException, or
// for one status org.springframework.web.client.HttpClientErrorException$TooManyRequests.
package resilyaml
