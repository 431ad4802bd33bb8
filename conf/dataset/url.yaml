# Hannousse and Yahiouche, doi 10.17632/c2gw7fy2j4.3 (CC BY 4.0).
defaults: [common/base, common/download, _self_]
name: url
reader: tabprobe.data.readers.plain
label: status
drop: [url] # real phishing addresses
download:
  url: https://data.mendeley.com/public-files/datasets/c2gw7fy2j4/files/575316f4-ee1d-453e-a04f-7b950915b61b/file_downloaded
  sha256:
    dataset_B_05_2020.csv: 21093e2902e5441c86a6daf95e86e7c332046e477fdf109a579d7bd81e586d6c
schema:
  features:
    # Third parties set these.
    whois_registered_domain: {mutable: false}
    domain_registration_length: {mutable: false}
    domain_age: {mutable: false}
    web_traffic: {mutable: false}
    dns_record: {mutable: false}
    google_index: {mutable: false}
    page_rank: {mutable: false}
  rules:
    - length_hostname <= length_url
    - nb_external_redirection <= nb_redirection
    - shortest_words_raw <= longest_words_raw
    - >-
      nb_dots + nb_hyphens + nb_at + nb_qm + nb_and + nb_or + nb_eq + nb_underscore + nb_tilde
      + nb_percent + nb_slash + nb_star + nb_colon + nb_comma + nb_semicolumn + 3 * nb_space <= length_url
    - 3 * nb_www + 4 * nb_com + 2 * http_in_path <= length_url
    - nb_com == 0 or nb_dots > 0
    - http_in_path == 0 or nb_slash > 0
    - (nb_space == 0 and port == 0) or ratio_digits_url > 0
