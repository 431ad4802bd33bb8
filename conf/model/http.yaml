# A deployed model. Credentials come from the environment, such as TABPROBE_HTTP_TOKEN.
name: http
url: ???
protocol: mlflow # mlflow, kserve (the V2 protocol) or json
answer: null # the path to the answers in a reply, such as result.scores; for kserve, an output's name
input: null # for json, the path to the rows in a request (instances); for kserve, the input's name
layout: null # records, arrays, split or columns; null is the protocol's usual one
columns: null # the columns to send, in order; null is all
max_rows: 1000 # in one request
rate: null # the most requests in a second; null is no limit
timeout: 30 # seconds to wait for a reply
retries: 10 # of one request, after a passing fault or a bad reply
backoff: 0.25 # seconds from which the waits between tries double
credentials: TABPROBE_HTTP # how the names of the variables with credentials begin
allow_insecure_http: false # whether credentials may be sent over http:// beyond loopback
threshold: null # the probability from which a binary model answers its second class
classes: null # the table's label for each of the model's classes, in their order; else matched
bands: null # names for ranges of a score, by upper edge
