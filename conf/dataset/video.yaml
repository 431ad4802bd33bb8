# Sieber and others, IFIP Networking 2016 (MIT).
defaults: [common/base, common/download, _self_]
name: video
reader: tabprobe.data.readers.video
label: high_quality
class_names: {0: low quality, 1: high quality}
high_quality_from: 2.5
# The other columns give the label away.
keep: [yt_id, net_avg_shaping_rate, net_dl_total, pl_avg_req_size, vid_length, vid_category, "br_*"]
split: {group: yt_id}
download:
  url: https://raw.githubusercontent.com/csieber/yt-dataset/673a2c901ed320ff68c60de365415a39ba202cac/data/{file}
  sha256:
    ifip_networking.csv.gz: b990a0099dfbe297d286e337fd610e958a746da0698e6e3e5af1ce9132c9bacc
schema:
  features:
    # The network and the encoding can be changed; the video cannot.
    vid_length: {mutable: false}
    vid_category: {mutable: false}
    br_non_monoton: {mutable: false}
    "br_distance_metric*": {mutable: false}
    br_avg_norm_i133: {formula: br_avg_i133 / net_avg_shaping_rate}
    br_avg_norm_i134: {formula: br_avg_i134 / net_avg_shaping_rate}
    br_avg_norm_i135: {formula: br_avg_i135 / net_avg_shaping_rate}
    br_avg_norm_i136: {formula: br_avg_i136 / net_avg_shaping_rate}
    br_avg_norm_i160: {formula: br_avg_i160 / net_avg_shaping_rate}
